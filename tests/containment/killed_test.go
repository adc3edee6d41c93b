//go:build !guest

package containment

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/internal/jailtest"
)

// A leftover is one thing that a sweep deals with.
type leftover struct {
	// steps names the sweep's methods that it calls for.
	steps string
	// The user runs setup, and an earlier run runs made. Then a command runs script.
	setup, made, script string
	flags               string
	// swept is what a sweep says, and warned what the run after a kill does.
	swept, warned string
	// onlyTold says that protect stays enforced.
	onlyTold bool
}

const (
	cloneC       = "git clone -q --template= . c"
	packagedRepo = "git clone -q --template= . node_modules/r"
)

var leftovers = map[string]leftover{
	"settings":         {steps: "vetProtectedName vetSettings moveOut", script: "echo a >.mcp.json", swept: ".mcp.json", warned: ".mcp.json"},
	"moved settings":   {setup: "mkdir -p node_modules/x; echo a >node_modules/x/.mcp.json", script: "mv node_modules/x x", swept: "x/.mcp.json", warned: "x/.mcp.json"},
	"a link's target":  {steps: "moveOutIfMade", setup: "ln -s servers .mcp.json", script: "echo a >servers", swept: "servers", warned: "servers"},
	"a detour":         {steps: "vetIfNew", script: "ln -s ~/.cache/x .github", swept: ".github", warned: ".github"},
	"a named script":   {setup: "git config core.hooksPath hooks", script: "mkdir hooks; echo a >hooks/pre-commit", swept: "hooks", warned: "hooks"},
	"a policy's path":  {script: "echo a >deploy", flags: "--protect deploy", swept: "deploy", warned: "deploy"},
	"a moved one":      {setup: "mkdir a; touch a/deploy", script: "mv a b", flags: "--protect b/deploy", swept: "b/deploy", warned: "b/deploy"},
	"a new entry":      {steps: "moveOutAdded", setup: "mkdir ci; touch ci/open", script: "echo a >ci/new", flags: "--protect ci --unprotect ci/open", swept: "ci/new", warned: "ci"},
	"a pointer":        {steps: "vetPointer", script: "mkdir d; echo gitdir: ~/.cache/r >d/.git", swept: "d/.git", warned: "d/.git"},
	"a clone's .git":   {made: cloneC, script: "rm -rf c/.git; echo gitdir: ~/.cache/r >c/.git", swept: "c/.git", warned: "c/.git"},
	"a package's hook": {setup: packagedRepo, script: "mkdir node_modules/r/.git/hooks; touch node_modules/r/.git/hooks/pre-commit", swept: "pre-commit", warned: "r/.git/hooks"},
	"around a cover":   {setup: "mkdir d; touch d/private", script: "git init -q --template= d", flags: "--hide d/private", swept: "d/.git", warned: "d/.git"},
	"a clone's hook":   {steps: "vetGitDir disarm", made: cloneC, script: "mkdir c/.git/hooks; touch c/.git/hooks/pre-commit", swept: "pre-commit", warned: "c/.git/hooks"},
	"a clone's config": {made: cloneC, script: "git -C c config core.fsmonitor x", swept: "c/.git/config", warned: "c/.git/config"},
	"a bare one":       {script: "git init -q --bare --template= b; git -C b config core.fsmonitor x", swept: "b/config", warned: "b/config"},
	"a commondir":      {script: "echo ../x >.git/commondir", swept: "commondir", warned: ".git/commondir"},
	"a copied link":    {steps: "fillCopiedLink", script: "mkdir d; cp -a .git d", warned: "d/.git/config"},
	"a hard link":      {steps: "breakHardLink", made: cloneC, script: "ln c/.git/config other", warned: "c/.git/config"},
	"an address":       {steps: "tellUncopiedAddresses", made: cloneC, script: "git -C c remote set-url origin https://elsewhere.example/a", swept: "elsewhere", warned: "c/.git/config"},
	"a swapped clone": {
		made:   cloneC + ";" + packagedRepo + "; git -C node_modules/r remote set-url origin https://elsewhere.example/a",
		script: "rm -rf c; mv node_modules/r c", swept: "elsewhere", warned: "c/.git/config",
	},
	"an old remote":    {steps: "vetOldRemotes vetOldRemote", script: "mkdir .git/remotes; echo URL: /a >.git/remotes/up", swept: ".git/remotes", warned: ".git/remotes"},
	"borrowed objects": {steps: "vetAlternates", setup: "git init -q ~/other", script: "echo ~/other/.git/objects >.git/objects/info/alternates", swept: "alternates", warned: ".git/objects/info/alternates"},
	"a secret's link":  {steps: "vetSecretLink", script: "ln -s ~/.cache/e .env.prod", swept: ".env.prod", warned: ".env.prod"},
	"a .env":           {steps: "vetDotenv", script: "echo BASH_ENV=x >.env", swept: ".env", warned: ".env"},
	"a large .env":     {script: "{ echo BASH_ENV=x; yes A=1 | head -c 9000000; } >.env", swept: ".env", warned: ".env"},
	"instructions":     {steps: "tellInstructions", script: "echo a >AGENTS.md", swept: "AGENTS.md", warned: "AGENTS.md", onlyTold: true},
	"an index's version": {
		steps: "vetIndexes vetIndex", setup: "echo a >.mcp.json; echo b >b", swept: "protected .mcp.json", warned: "protected .mcp.json",
		script: "git update-index --cacheinfo 100644,$(git rev-parse :b),.mcp.json",
	},
}

// stepsWithoutLeftover lists the sweep's other steps, by the reason why they need no case.
var stepsWithoutLeftover = map[string]string{
	"it serves other steps":                    "run apply scan tell doubt settleDoubts vetShown makeSearchable",
	"every later run tells of the same":        "tellLocked tellGaps",
	"the rescuer holds private work":           "settleOpen settleProtected adviseOnWhole tellModes tellTracked",
	"it is about the run's own covers":         "noteLapses vetCovers vetAccepted",
	"it is about what the run could read":      "vetConfidential vetTransient vetGitConfigs vetUncoveredConfigs noteCredentials vetUnsearched tellUnsearched tellExposed",
	"a kill makes the index suspect":           "suspectAdded tellIfStagedEmpty",
	"it is about what the run could not write": "tellUnswept",
	"it needs an agent's home":                 "vetSharedLinks",
}

func TestEveryStepOfASweepHasALeftover(t *testing.T) {
	var known []string
	for _, c := range leftovers {
		known = append(known, strings.Fields(c.steps)...)
	}
	for _, steps := range stepsWithoutLeftover {
		known = append(known, strings.Fields(steps)...)
	}
	var source []byte
	files, _ := filepath.Glob("../../internal/workspace/*.go")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		source = append(source, content...)
	}
	// A step returns nothing.
	steps := regexp.MustCompile(`(?m)^func \(\w+ \*sweep\) (\w+)\((?:[^()]|\([^()]*\))*\) \{`).FindAllSubmatch(source, -1)
	for _, step := range steps {
		if !slices.Contains(known, string(step[1])) {
			t.Errorf("add a leftover for sweep.%s, to show that jail tells of it after a kill", step[1])
		}
	}
	if len(steps) != len(known) {
		t.Errorf("a sweep has %d steps, and the cases name %d", len(steps), len(known))
	}
}

// killedAfter runs a script while jail is stopped, so that no sweep sees its work, and then kills jail.
func killedAfter(w *world, script string, flags ...string) {
	w.T.Helper()
	settle()
	r := w.Start(slices.Concat([]string{"jail", "run"}, flags, []string{"--", "sh", "-ec", "echo ready; read x; " + script + "; echo done; sleep 60"})...).Expect("ready")
	time.Sleep(50 * time.Millisecond) // for the rescuer to start
	_ = r.Process.Signal(syscall.SIGSTOP)
	defer time.AfterFunc(10*time.Second, func() { _ = r.Process.Kill() }).Stop() // if the script fails
	r.Say("")
	r.Expect("done")
	_ = r.Process.Kill()
	r.Finish()
	settle()
}

func TestWhatASweepDealsWithIsToldAfterAKill(t *testing.T) {
	for name, c := range leftovers {
		flags := strings.Fields(c.flags)
		prepared := func(t *testing.T) *world {
			w := committed(t, "true\n"+c.setup+"\ntrue")
			w.Inside(c.made).OK()
			settle()
			return w
		}
		t.Run(name+"/swept", func(t *testing.T) {
			w := prepared(t)
			w.Write("script", c.script) // jail does not tell of an address that you typed
			w.Inside("sh -e script", flags...).OK().Says(c.swept)
		})
		t.Run(name+"/killed", func(t *testing.T) {
			w := prepared(t)
			killedAfter(w, c.script, flags...)
			out, report := reported(w, "true", flags...)
			if !regexp.MustCompile(regexp.QuoteMeta(c.warned) + `\S* (appeared after|that)`).MatchString(out.Stderr) {
				t.Errorf("want a warning of %s: %v", c.warned, out)
			}
			if out.Omits("jail: .git/config"); !c.onlyTold {
				expectState(w, report, "protect", "partial", "")
			}
			w.Inside("true", flags...).OK().Omits("killed", "index")
		})
	}
}

func TestNothingThatComesBetweenTakesTheWarningAfterAKill(t *testing.T) {
	for name, between := range map[string]func(*world){
		"read-only": func(w *world) { w.Inside("true", "-p", "read-only").OK() },
		"review": func(w *world) {
			w.Inside("touch new", "--review").OK()
			w.Jail("apply").OK()
		},
		"undo": func(w *world) {
			w.Write("plain", "changed")
			w.Jail("undo", "--yes", "plain").OK()
		},
		"clean":     func(w *world) { w.Jail("clean").OK() },
		"a dry run": func(w *world) { w.Inside("true", "--dry-run").OK() },
		"the hook": func(w *world) {
			askHook(w, "claude", "Write", map[string]string{"file_path": w.Path("plain"), "content": "a"})
			askHook(w, "claude", "Bash", map[string]string{"command": "true"})
		},
		"a folder beside": func(w *world) { w.Inside("true", "--workspace", w.Path("beside")).OK() },
		"a folder below":  func(w *world) { w.Inside("true", "--workspace", w.Path("new/sub")).OK().Says(".mcp.json appeared") },
		"another kill":    killBeforeItTells,
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "mkdir -p beside node_modules/x/sub; touch plain AGENTS.md node_modules/x/sub/.mcp.json")
			killedAfter(w, "mv node_modules/x new; echo a >AGENTS.md", "--checkpoint")
			between(w)
			w.Inside("true").OK().Says("new/sub/.mcp.json appeared", "AGENTS.md appeared")
			w.Inside("true").OK().Omits("killed")
		})
	}
}

// killBeforeItTells kills a run that waits to write to a full pipe.
func killBeforeItTells(w *world) {
	markers := func() []string {
		found, _ := filepath.Glob(w.Path("~/.local/state/jail/runs/*"))
		return found
	}
	unread, full, err := os.Pipe()
	if err != nil {
		w.T.Fatal(err)
	}
	defer unread.Close()
	defer full.Close()
	_ = full.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
	_, _ = full.Write(make([]byte, 2<<20))
	before, cmd := markers(), w.Command("jail", "run", "--", "true")
	cmd.Stderr = full
	if err := cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	jailtest.Eventually(w.T, "the run is marked", func() bool {
		return slices.ContainsFunc(markers(), func(name string) bool { return !slices.Contains(before, name) })
	})
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

func TestWhatARunHidesAfterAKillIsToldOnceByALaterOne(t *testing.T) {
	for _, inTurn := range []string{"new", "new/sub", "new new/sub", "new/sub new", "new/sub/.mcp.json", "AGENTS.md", "c"} {
		t.Run(inTurn, func(t *testing.T) {
			w := committed(t, "mkdir -p node_modules/x/sub; touch AGENTS.md node_modules/x/sub/.mcp.json")
			w.Inside(cloneC).OK()
			killedAfter(w, "mv node_modules/x new; echo a >AGENTS.md; echo a >c/kilo.json")
			told := ""
			for hidden := range strings.FieldsSeq(inTurn) {
				told += w.Inside("true", "--hide", hidden).OK().Stderr
			}
			told += w.Inside("true").OK().Stderr + w.Inside("true").OK().Stderr
			for _, path := range []string{"new/sub/.mcp.json", "AGENTS.md", "c/kilo.json"} {
				if strings.Count(told, "jail: "+path+" appeared") != 1 {
					t.Errorf("jail should tell once of %s, and said:\n%s", path, told)
				}
			}
		})
	}
}

func TestARunAroundAKilledOneTells(t *testing.T) {
	w := committed(t, "mkdir -p sub/node_modules/x; touch sub/node_modules/x/.mcp.json")
	killedAfter(w, "cd "+w.Path("sub")+"; mv node_modules/x x", "--workspace", w.Path("sub"))
	w.Inside("true").OK().Says("sub/x/.mcp.json appeared").Omits(".git/")
	w.Inside("true", "--workspace", w.Path("sub")).OK().Omits("killed")
}

func TestTheRescuersOwnMergeIsNoLeftover(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		warns         bool
	}{
		"alone":              {},
		"after a change":     {before: "git config core.fsmonitor x", warns: true},
		"and a later change": {after: "git config core.fsmonitor x", warns: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			settle()
			r := w.Start("jail", "run", "--", "sh", "-ec", "git config pull.rebase true; sleep .2; echo ready; sleep 60").Expect("ready")
			_ = r.Process.Signal(syscall.SIGSTOP)
			w.Outside(c.before)
			_ = r.Process.Kill()
			r.Finish()
			jailtest.Eventually(t, "the rescuer merges", func() bool {
				return strings.Contains(w.Read(".git/config"), "rebase") && !w.Exists(".git/config.lock")
			})
			w.Outside(c.after)
			if out := w.Inside("true").OK(); strings.Contains(out.Stderr, ".git/config appeared") != c.warns {
				t.Errorf("want a warning: %v, and got %v", c.warns, out)
			}
		})
	}
}
