package work

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestTheCommandInheritsWhatABareOneWould(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Mkdir("sub")
		repo(w)
		w.Outside("ln -s ~/src ~/alias")
		w.Write("show", "#!/bin/sh\nprintf '[%s]' \"$@\"; cat; pwd; umask; ulimit -Sn; id -u; hostname; nproc; nice; grep -E 'SigIgn|SigBlk' /proc/self/status; exit 42\n")
		script := `cd ~/alias/project/sub; umask 027; ulimit -Sn 500; trap '' HUP INT; echo input | nice -n 3 %s ../show '' 'a b' -q --help -- "$(printf '\377')"`
		outside := w.Bare("sh", "-c", fmt.Sprintf(script, "")).Exits(42)
		if inside := w.Bare("sh", "-c", fmt.Sprintf(script, "jail run")).Exits(42); inside.Stdout != outside.Stdout || inside.Stderr != "" {
			t.Errorf("inside %v\noutside %v", inside, outside)
		}
	})
}

func TestExitStatusAndReport(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for _, test := range []struct {
			script, reason string
			code, signal   int
		}{
			{"exit 0", "exited", 0, 0}, {"exit 3", "exited", 3, 0}, {"exit 137", "exited", 137, 0},
			{"kill -SEGV $$", "signaled", 139, 11}, {"kill -9 $$", "signaled", 137, 9},
		} {
			out := w.Inside(test.script, "--report", "report.json").Exits(test.code)
			r := w.Report("report.json")
			if r.Version != 1 || r.ExitCode != test.code || r.Signal != test.signal || r.Reason != test.reason ||
				r.WallMS <= 0 || r.PeakMemory <= 0 || len(r.Guarantees) != 9 || out.Stderr != "" {
				t.Errorf("%v\n%+v", out, r)
			}
		}
		w.Inside("true", "--report", "/dev/stdout").OK().Says(`"denials":[]`)
		w.Jail("run", "--report", "report.json", "nothing").Exits(127)
		if r := w.Report("report.json"); r.Reason != "setup" || r.ExitCode != 127 {
			t.Errorf("%+v", r)
		}
	})
}

func TestMistakesGetOneClearMessage(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("plain", "text")
		w.Write("windows", "#!/bin/sh\r\necho\r\n")
		w.Write("~/tools/outside", "#!/bin/sh\n")
		w.Outside("echo 'echo no first line' > script; head -c 64 /dev/zero > binary; chmod +x script binary")
		w.Jail("run", "./script").OK().Says("no first line")
		for _, test := range []struct {
			line string
			code int
			says string
		}{
			{"jail run", 125, "which command"},
			{"jail run no-such-program", 127, "no-such-program: command not found"},
			{"jail run ''", 127, "not found"},
			{"jail run ./windows", 127, `/bin/sh\015`},
			{"jail run ~/tools/outside", 127, "--read"},
			{"jail run ./plain", 126, "chmod +x plain"},
			{"jail run /usr", 126, "is a directory"},
			{"jail run ./binary", 126, "format"},
			{"jail run --read missing true", 125, "does not exist"},
			{"jail run --read \"$(printf 'a\\033b')\" true", 125, `a\033b`},
			{"jail run --workspace missing true", 125, "workspace"},
			{"jail run --workspace plain true", 125, "not a directory"},
			{"jail run --socket plain true", 125, "socket"},
			{"jail run --timeout soon true", 125, "soon"},
			{"jail run --net all true", 125, "host"},
			{"jail run --deny-syscall ptrase true", 125, "ptrace"},
			{"jail run --bogus true", 125, "--bogus"},
			{"jail run --revew true", 125, "did you mean --review?"},
			{"jail run -review true", 125, "did you mean --review?"},
			{"jail run --allow example.com true", 125, "did you mean --allow-host?"},
			{"jail run --net on true", 125, `"on". The choices are`},
			{"jail run -p 3000:3000 true", 125, `"3000:3000"; see jail profile list`},
			{"jail rnu true", 125, "did you mean jail run?"},
			{"jail help rnu", 125, "did you mean jail help run?"},
			{"jail shell -p dev ls -l", 125, "jail run --profile dev -- ls -l"},
			{"jail hook claude install --user", 2, "jail hook install claude --user"},
			{"jail hook instal claude", 2, "jail hook install claude"},
			{"jail held restor x", 125, "jail held restore x"},
			{"jail ps dev", 125, "jail ps --all"},
			{"jail bench --time soon", 125, `--time: "soon" is not a length of time; write it like 30s`},
			{"jail bench --time 3 --only lairs", 125, "layers"},
			{"jail ablate run --max-time 1h30", 125, "write it like 30s"},
			{"jail code --max-output lots -c 1", 125, "write it like 256M"},
			{"jail serve --max-output 1M", 125, "is for programs"},
			{"jail undo --to last", 125, `--to takes one whole number, not "last"`},
			{"jail version", 125, "did you mean jail --version?"},
			{"jail env -i true", 125, "jail run -- env -i true"},
			{"jail status", 125, "jail diff the staged changes"},
			{"jail kill dev", 125, "jail stop"},
			{"jail why .", 125, "jail why read ."},
			{"jail frobnicate", 125, "no program has that name"},
			{"jail sh", 125, "jail run -- sh"},
			{"jail -- true", 125, "jail run -- true"},
			{"jail -p install -- true", 125, "jail run -p install -- true"},
			{"jail run 'ls | wc'", 127, "sh -c 'ls | wc'"},
			{"jail run CI=1 true", 127, "--env "},
			{"jail run source x", 127, "bash -c"},
			{"jail run -p devv true", 125, "dev"},
			{"jail run --report missing/report.json true", 125, "report"},
			{"cd; jail run true", 125, "--workspace"},
			{"cd /; jail run true", 125, "home folder"},
			{"mkdir gone; cd gone; rmdir ../gone; jail run true", 125, "working folder"},
		} {
			out := w.Bare("sh", "-c", test.line).Exits(test.code).Says(test.says).Omits("goroutine", "\x1b")
			first, rest, _ := strings.Cut(out.Stderr, "\n")
			if out.Stdout != "" || !strings.HasPrefix(first, "jail: ") || rest != "" && !strings.HasPrefix(rest, "jail:   ") {
				t.Errorf("want one message: %v", out)
			}
		}
		w.Outside("cd; jail run --workspace ~ touch made; test -e made")
	})
}

func TestDryRunChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".env", "x")
		w.Env = append(w.Env, "TOKEN=made-up")
		before := w.Outside("find ~ | sort").Stdout
		w.Inside("touch ran", "--dry-run", "--write", w.Path("~/out"), "--env", "TOKEN").OK().Says("profile dev", w.Workspace, "hidden", "TOKEN", "guarantees").Omits("made-up")
		if w.Outside("find ~ | sort").Stdout != before {
			t.Error("a dry run changed files")
		}
	})
}

func TestHelpVersionAndCompletion(t *testing.T) {
	w := jailtest.New(t)
	w.Jail("--version").OK().Says("jail version")
	w.Jail("run", "--help").OK().Says("jail run -- npm test", "--allow-syscall")
	w.Jail("completion", "bash").OK().Says("__start_jail")
	w.Jail("__complete", "run", "--unp").OK().Says("--unprotect")
}

func TestNameResolutionFilesAreReadableOnTheHostsNetwork(t *testing.T) {
	w := jailtest.New(t)
	w.Need("bwrap")
	// bubblewrap only stages a host whose resolv.conf is a link into /run.
	w.Write(w.Root+"/resolv.conf", "nameserver 127.0.0.53\n")
	w.Outside(`bwrap --dev-bind / / --tmpfs /etc --tmpfs /run --ro-bind ` + w.Root + `/resolv.conf /run/resolve/stub.conf \
		--symlink ../run/resolve/stub.conf /etc/resolv.conf jail run --net host cat /etc/resolv.conf`).Says("127.0.0.53")
}

func TestOutputDoesNotPassThroughJail(t *testing.T) {
	w := jailtest.New(t)
	run := w.Start("jail", "run", "sh", "-c", "echo ready; readlink /proc/self/fd/1; read x").Expect("ready")
	proc := "/proc/" + strconv.Itoa(run.Process.Pid)
	pipe, _ := os.Readlink(proc + "/fd/1")
	run.Finish().Says(pipe)
}

func TestJailReapsItsInit(t *testing.T) {
	w := jailtest.New(t)
	run := w.Start("jail", "run", "sh", "-c", "echo ready; read x").Expect("ready")
	init := strings.TrimSpace(w.Outside(fmt.Sprintf("cat /proc/%d/task/*/children", run.Process.Pid)).Stdout)
	if run.Finish(); init == "" || w.Exists("/proc/"+init) {
		t.Errorf("process %q is left, if only as a zombie", init)
	}
}

func TestAHomeInsideASystemFolder(t *testing.T) {
	w := jailtest.New(t)
	w.Need("bwrap")
	w.Write("~/.ssh/key", "")
	w.Outside("bwrap --dev-bind / / --tmpfs /opt --bind ~ /opt/app/home --setenv HOME /opt/app/home --chdir /opt/app/home/src/project " +
		"jail run sh -ec 'touch made ~/private; test ! -e ~/.ssh'; test -e made; test ! -e ~/private")
}
