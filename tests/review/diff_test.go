package review

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail/review"
)

func list(w *jailtest.World) (listing review.Listing) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(w.Jail("diff", "--json").OK().Stdout), &listing); err != nil {
		w.T.Fatal(err)
	}
	return listing
}

func TestGitAcceptsThePatch(t *testing.T) {
	const script = `seq 1 900 | sed 's/0$/x/' > long; printf 'no newline' > ends; printf 'a\r\nB\r\n' > crlf; chmod +x tool
		seq 5000 | gzip > binary; printf '\0' > added.bin; rm gone.bin empty; : > blank; : > emptied; printf '\357\273\277caf\351\n' > latin
		rm link was-file; echo file > link; ln -s tool was-file; ln -sf ends moved-link
		for name in 'a space' 'end ' 'quo"te' 'back\slash' ünï "$(printf 'new\nline')" "$(printf 'tab\t\377')" -dash; do echo 1 > "./$name"; : > "./$name empty"; done
		printf -- '-- a/x\n++ b/x\n@@ -1 +1 @@\n' > lookalike`
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		w.Outside(`seq 1 900 > long; echo line > ends; printf 'a\r\nb\r\n' > crlf; echo 1 > tool; seq 99 | gzip > binary; cp binary gone.bin
			: > empty; echo 1 > emptied; ln -s long link; ln -s long moved-link; echo 1 > was-file; cp -a . ~/direct; cd ~/direct; ` + script)
		stage(w, script)
		patchAgrees(w, w.Path("~/direct"))
	})
}

func TestBinaryPatchInASHA256Repository(t *testing.T) {
	w := jailtest.New(t)
	w.Need("git")
	w.Outside(`git init -q --object-format=sha256; printf '\0a' > file`)
	stage(w, `printf '\0b' > file`)
	w.Outside("jail diff | git apply")
	holds(w, "file", "\x00b")
}

func TestWorksWithoutGit(t *testing.T) {
	w := jailtest.New(t)
	repo(w)
	stage(w, "echo in > a; git commit -qam second")
	w.Env = append(w.Env, "PATH=/nowhere")
	w.Bare(jailtest.Binary(t), "diff").OK().Says("-one\n+in\n")
	w.Bare(jailtest.Binary(t), "apply").OK()
}

func TestSummaryMentionsWhatThePatchCannot(t *testing.T) {
	w := jailtest.New(t)
	repo(w)
	w.Write("~/.config/git/ignore", "*.swp\n")
	w.Outside("mkdir hollow; echo old > untracked; echo old > kept.log; git add kept.log; echo '*.log' > .gitignore")
	stage(w, `printf 'build/\nuntracked\nb\n' >> .gitignore; mkdir build fresh; echo hidden > build/x; echo hidden > x.log; echo hidden > x.swp
		echo shown1 > untracked; echo shown2 > b; echo shown3 > kept.log; rmdir hollow; chmod 600 a; chmod 700 src`)
	summary := []string{"ignored: build: 1 added", "ignored: x.log: 1 added", "ignored: x.swp", "empty folder added: fresh", "empty folder deleted: hollow",
		"mode: a: 0644 to 0600", "mode: src: 0755 to 0700"}
	w.Jail("diff").OK().Says(summary...).Says("+shown1", "+shown2", "+shown3").Omits("hidden")
	w.Jail("diff", "--stat").OK().Says(summary...).Says("changed  untracked   +1 -1\n", "staged: 4 added, 6 changed, 1 deleted\n")
	w.Jail("diff", "--all").OK().Says("+++ b/x.log")
	w.Jail("diff", "build").OK().Says("+++ b/build/x").Omits("x.log")
}

func TestJSON(t *testing.T) {
	w := jailtest.New(t)
	w.Jail("diff", "--json").OK().Says(`"changes": []`)
	w.Outside("echo old > a; echo old > b")
	stage(w, `echo newer > a; rm b; ln -s a .mcp.json; : > "$(printf '\377')"`)
	w.Write("a", "host\n")
	file := func(size int64) *review.Entry { return &review.Entry{Type: "file", Mode: "0644", Size: size} }
	want := review.Listing{Version: 1, Workspace: w.Workspace, Changes: []review.Change{
		{Path: ".mcp.json", Status: "added", New: &review.Entry{Type: "link"}, Protected: true},
		{Path: "a", Status: "changed", Old: file(5), New: file(6), Conflict: "changed on the host since it was staged"},
		{Path: "b", Status: "deleted", Old: file(4)},
		{Path: "\ufffd", RawPath: []byte{0xff}, Status: "added", New: file(0)},
	}}
	if got := list(w); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", w.Jail("diff", "--json"))
	}
}

func atTerminal(w *jailtest.World, args ...string) string {
	w.T.Helper()
	master, terminal, err := pty.Open()
	if err != nil {
		w.T.Fatal(err)
	}
	defer master.Close()
	cmd := w.Command(append([]string{"jail"}, args...)...)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	if err := cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	terminal.Close()
	shown, _ := io.ReadAll(master)
	if err := cmd.Wait(); err != nil {
		w.T.Fatalf("%v: %s", err, shown)
	}
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestAtATerminal(t *testing.T) {
	w := jailtest.New(t)
	w.Write("bin/sed", "#!/bin/sh\necho from the workspace\n")
	stage(w, `printf '\tevil\033[2K\rfine\342\200\256\n' > "$(printf 'name\033]0;x\a')"; printf '\0' > bin/data; seq 99999 > long`)
	w.Jail("diff").OK().Says("evil\x1b[2K\rfine")

	w.Env = append(w.Env, "PAGER=sed s/^/paged:/", "PATH="+w.Path("bin")+":"+strings.TrimSpace(w.Outside("echo $PATH").Stdout))
	shown := atTerminal(w, "diff")
	for _, want := range []string{"paged:\x1b[32m+\tevil\\x1b[2K\\rfine\\u202e\x1b[m\n", "paged:(binary file)\n"} {
		if !strings.Contains(shown, want) {
			t.Errorf("want %q in %.2000q", want, shown)
		}
	}
	w.Env = append(w.Env, "NO_COLOR=1")
	for _, args := range [][]string{{"diff", "--no-pager"}, {"diff", "--no-pager", "--stat"}, {"diff", "--json"}} {
		if shown := atTerminal(w, args...); strings.ContainsAny(shown, "\x1b\r\a") || strings.Contains(shown, "paged:") {
			t.Errorf("%q shows %.2000q", args, shown)
		}
	}
	w.Env = append(w.Env, "PAGER=head -n 1")
	if shown := atTerminal(w, "diff"); shown != "# staged: 3 added\n" {
		t.Errorf("a pager that quits early shows %q", shown)
	}
}

// patchAgrees checks that git apply turns a copy of the workspace into want, as
// far as git sees a tree.
func patchAgrees(w *jailtest.World, want string) {
	w.T.Helper()
	w.Need("git")
	patch := w.Jail("diff").OK().Stdout
	w.Write("~/patch", patch)
	w.Outside("cp -a . ~/patched; cd ~/patched; find . -mindepth 1 -type d -empty -delete")
	if strings.Contains(patch, "\ndiff --git") {
		w.Outside("cd ~/patched; git apply ~/patch || { cat ~/patch; false; }")
	}
	const tree = "git init -q --template= ~/judge; export GIT_DIR=~/judge/.git; git add -Af; git ls-files -s; rm -rf ~/judge"
	if got, want := w.Outside("cd ~/patched; "+tree).Stdout, w.Outside("cd "+want+"; "+tree).Stdout; got != want {
		w.T.Fatalf("the patch gives\n%swant\n%s\n%s", got, want, patch)
	}
}
