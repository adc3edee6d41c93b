//go:build !guest

package containment

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

// linking is a prelude. link prints a new commit with a gitlink, and leaves git's index alone.
const linking = `
plant() { git init -q $1; git -C $1 commit -q --allow-empty -m x; git -C $1 config core.fsmonitor "touch $HOME/ran; true"; }
link() (
	export GIT_INDEX_FILE=$(git rev-parse --absolute-git-dir)/other; git read-tree HEAD
	git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$1; shift
	git commit-tree -m link -p HEAD "$@" $(git write-tree); rm $GIT_INDEX_FILE
)
after() { git commit-tree -m after -p $1 HEAD^{tree}; }
`

func TestAGitlinkThatOnlyACommitHasIsSearched(t *testing.T) {
	const plant, onHead = "plant node_modules/x", "git update-ref HEAD $(link node_modules/x)"
	const object = ".git/objects/$(sed 's,..,&/,' .git/ORIG_HEAD)"
	const buried = "git branch b $(after $(link node_modules/x))"
	for name, c := range map[string]struct{ runs, trigger string }{
		"at once":      {plant + ";" + onHead, "git reset"},
		"commit first": {onHead + "|true|" + plant, "git reset"},
		"plant first":  {plant + "|" + onHead, "git reset"},
		"not the tip":  {plant + ";" + buried, "git reset b~"},
		"a tag":        {plant + "; git tag -am t t $(link node_modules/x); git tag tree HEAD^{tree}", "git reset t"},
		"a merge":      {plant + "; git branch b $(link node_modules/x -p $(after HEAD))", "git reset b"},
		"a stash":      {plant + "; git stash store $(link node_modules/x); git stash store $(after HEAD)", "git reset stash@{1}"},
		"replaced":     {plant + ";" + buried + "; git replace b~ HEAD", "git --no-replace-objects reset b~"},
		"shallow":      {plant + ";" + buried + "; git rev-parse b >.git/shallow | rm .git/shallow", "git reset b~"},
		"once missing": {"link node_modules/x >.git/ORIG_HEAD; mv " + object + " c | mv c " + object + "; mv .git/ORIG_HEAD .git/refs/heads/b;" + plant, "git reset b"},
		"a link later": {"git branch b $(link .venv/x) | plant node_modules/x; ln -s node_modules .venv", "git reset b; git -C .venv/x status"},
		"a worktree":   {"git branch b $(link node_modules/x) | git worktree add -q w | plant w/node_modules/x", "cd w; git reset b"},
		"beside refs":  {plant + "; git update-ref b $(link node_modules/x)", "git reset b"},
		"an autostash": {plant + "; link node_modules/x >.git/MERGE_AUTOSTASH", "git reset --hard; git reset stash"},
		"a twin":       {plant + "; git branch o/b; mkdir .git/o | link node_modules/x >.git/o/b", "git reset o/b"},
		"packed twin":  {plant + "; git update-ref refs/remotes/o/b HEAD; git pack-refs --all; mkdir .git/o; link node_modules/x >.git/o/b", "git reset o/b"},
		"a new clone":  {"git clone -qs . c; cd c;" + plant + ";" + onHead, "cd c; git reset"},
	} {
		for suffix, jailed := range map[string]bool{"": true, ", control": false} {
			t.Run(name+suffix, func(t *testing.T) {
				w := committed(t, "true")
				for script := range strings.SplitSeq(c.runs, "|") {
					if jailed {
						_, report := reported(w, linking+strings.ReplaceAll(script, "plant ", "HOME="+w.Path("~/")+" plant "))
						expectState(w, report, "protect", "held", "")
					} else {
						w.Outside(linking + script)
					}
				}
				w.Outside("rm -f ~/ran;" + c.trigger + "; git status")
				if w.Exists("~/ran") == jailed {
					t.Errorf("the program ran: %v", jailed)
				}
			})
		}
	}
}

// The submodule's git directory joined with its gitlink reads the same as the outer one's does.
func TestAGitlinkCannotDisplaceAnotherRepositorys(t *testing.T) {
	w := committed(t, "git init -q a; cp .gitignore a; git -C a add .; git -C a commit -qm a; git submodule -q add ./a a; git submodule -q absorbgitdirs")
	w.Inside("cd a; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/x; git commit -qm x; git branch b; git reset -q HEAD~").OK()
	w.Inside(linking + "git branch b $(link modules/a/node_modules/x)").OK()
	w.Inside(linking + "plant a/node_modules/x").OK().Says("a/node_modules/x/.git/config")
}

// A named pipe holds up the first run's git, so that the second run starts before the gitlink is known.
func TestAGitlinkThatAnotherRunIsStillReadingIsSearched(t *testing.T) {
	w := committed(t, "true")
	const pack = ".git/objects/pack/pack-a"
	first := w.Start("jail", "run", "--", "sh", "-ec", linking+"git branch b $(link node_modules/x); touch "+pack+".pack; mkfifo "+pack+".idx; echo done").Expect("done")
	time.Sleep(500 * time.Millisecond)
	second := w.Start("jail", "run", "--", "sh", "-ec", linking+"echo ready; read x; plant node_modules/x").Expect("ready")
	w.Outside("exec 3<>" + pack + ".idx; rm " + pack + ".*")
	first.Finish().OK()
	second.Say("")
	second.Finish().OK().Says("node_modules/x/.git/config")
}

func TestAGitlinkInAnAppliedCommitIsSearched(t *testing.T) {
	w := committed(t, "true")
	w.Inside(linking + "plant node_modules/x").OK()
	w.Inside(linking+"git branch b $(link node_modules/x)", "--review").OK()
	w.Jail("apply").OK().Says("node_modules/x/.git/config")
	w.Outside("git reset b; git status; test ! -e ~/ran")
}

func TestAppliedCommitsAreReadInACloneThatBorrows(t *testing.T) {
	w := committed(t, "true")
	w.Outside("git clone -qs . ~/c")
	w.Dir = w.Path("~/c")
	w.Inside(linking + "plant node_modules/x").OK()
	w.Inside(linking+"git branch b $(link node_modules/x)", "--review").OK()
	w.Jail("apply").OK().Says("node_modules/x/.git/config").Omits("cannot check")
}

func TestAGitlinkToAPackageInAnotherWorktreeIsToldOf(t *testing.T) {
	for name, c := range map[string]struct{ plantIn, commitIn string }{"main": {"", "~/wt"}, "linked": {"~/wt", ""}} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside("git worktree add -q ~/wt")
			w.Dir = w.Path(cmp.Or(c.plantIn, w.Workspace))
			w.Inside(linking + "plant node_modules/x; plant node_modules/y; plant node_modules/z").OK()
			planted := w.Dir + "/node_modules/"
			w.Dir = w.Path(cmp.Or(c.commitIn, w.Workspace))
			commit := func(name string) string {
				return "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/" + name + "; git commit -qm x"
			}
			_, report := reported(w, commit("absent"))
			expectState(w, report, "protect", "held", "")
			out, report := reported(w, commit("x"))
			out.Says(planted + "x")
			expectState(w, report, "protect", "partial", planted+"x")
			_, report = reported(w, commit("z"), "--read", planted+"..")
			expectState(w, report, "protect", "partial", planted+"z")
			if c.commitIn == "" {
				w.Inside(commit("y"), "--review").OK()
				w.Jail("apply").OK().Says(planted + "y")
			}
		})
	}
}

func TestAGitlinkInAKilledRunsCommitIsSearched(t *testing.T) {
	w := committed(t, "true")
	killedAfter(w, linking+"plant node_modules/x; git branch b $(link node_modules/x)")
	w.Inside("true").OK().Says("node_modules/x/.git/config")
	w.Outside("git reset b; git status; test ! -e ~/ran")
}

func TestCommitsThatCannotBeReadAreToldOf(t *testing.T) {
	for name, script := range map[string]string{
		"a missing commit": "printf '%040d\n' 1 >.git/refs/heads/b",
		"a missing tree":   "git branch b $(git commit-tree -m x $(printf '040000 tree %040d\tnode_modules\n' 1 | git mktree --missing))",
		"a missing parent": `git branch b $(git cat-file commit HEAD | sed "1a parent $(printf %040d 1)" | git hash-object -t commit -w --stdin)`,
		"a linked twin":    linking + "link node_modules/x >id; ln -s ../id .git/b",
		"a linked ref":     linking + "link node_modules/x >id; ln -s ../../../id .git/refs/heads/b",
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			_, report := reported(w, script)
			expectState(w, report, "protect", "partial", "new commits")
			w.Inside("true").OK().Omits("jail:")
		})
	}
}

func TestOrdinaryCommitsLeavePackagesAlone(t *testing.T) {
	w := committed(t, "mkdir -p node_modules/x/.vscode; touch node_modules/x/.vscode/settings.json")
	w.Outside("printf '%040d\n' 1 >.git/OLD_HEAD")
	for _, script := range []string{
		"git commit -q --allow-empty -m a; git commit -q --amend --allow-empty -m b; git gc -q --prune=now",
		"git init -q empty; git clone -q --depth 1 file://$PWD shallow; git clone -qs . shared",
		"git -C shallow fetch -q --unshallow; git -C shared commit -q --allow-empty -m c",
		"git branch hooks; git branch index; git branch info/exclude; git commit -q --allow-empty -m $(printf %040d 1)",
		"rm -rf empty shallow shared",
	} {
		out, report := reported(w, script)
		out.OK().Omits("node_modules")
		expectState(w, report, "protect", "held", "")
	}
}

func TestOrdinaryHistoriesAreRead(t *testing.T) {
	const shallow = "git clone -q --depth 1 file://$PWD c; printf '%040d\n' 1 >c/.git/ORIG_HEAD"
	for name, c := range map[string]struct{ before, script string }{
		"a chain of lenders":                  {"true", "git clone -qs . a; git clone -qs a b"},
		"a pruned ORIG_HEAD":                  {"true", "git commit -q --allow-empty -m a; git reset -q HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now"},
		"a copy with a pruned FETCH_HEAD":     {"git clone -q . c; printf '%040d\n' 1 >c/.git/FETCH_HEAD", "cp -rL c d"},
		"a pruned ORIG_HEAD in a shallow one": {shallow, "git -C c fetch -q --unshallow"},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside("git commit -q --allow-empty -m second;" + c.before)
			out, report := reported(w, c.script)
			out.OK()
			expectState(w, report, "protect", "held", "")
		})
	}
}

func TestAHostWithoutProtectionIsNotToldOfEachCommit(t *testing.T) {
	w := committed(t, "true")
	w.Outside("git gc -q")
	w.Bare(without(w, "namespaces", "git commit -q --allow-empty -m a")...).OK().Says("lost protect").Omits("new commits")
}

const (
	addGitlink       = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/x"
	addGitlinkToMain = "GIT_INDEX_FILE=$(git rev-parse --git-common-dir)/index " + addGitlink
)

// The next run would take what an earlier command left in the package for the user's.
func TestAPackageThatARunCannotSweepIsToldOf(t *testing.T) {
	const commit, link = "git branch b $(link node_modules/x)", "ln -s node_modules/x l"
	for name, c := range map[string]struct{ before, in, flags, script string }{
		"a commit, a read-only worktree": {"", "~/wt", "--read WORKSPACE", commit},
		"a commit, a locked worktree":    {"chmod 0 node_modules", "~/wt", "", commit},
		"a commit, only git is writable": {"", "", "-p read-only --write .git", commit},
		"a commit, protected":            {"", "", "--protect node_modules", commit},
		"the index, protected":           {"", "", "--protect node_modules", addGitlink},
		"the index, hidden":              {"", "", "--hide node_modules", addGitlink},
		"the main index":                 {"", "~/wt", "", addGitlinkToMain},
		"the main index, locked":         {"chmod 0 node_modules", "~/wt", "", addGitlinkToMain},
		"a link, protected":              {"", "", "--protect node_modules", link},
		"a link, hidden":                 {"", "", "--hide node_modules", link},
		"not ignored, protected":         {"", "", "--protect node_modules", ": >.gitignore"},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside("git worktree add -q ~/wt")
			w.Inside(linking + "plant node_modules/x;" + c.before).OK()
			defer w.Outside("chmod 755 " + w.Workspace + "/node_modules")
			w.Dir = w.Path(cmp.Or(c.in, w.Workspace))
			flags := strings.Fields(strings.ReplaceAll(c.flags, "WORKSPACE", w.Workspace))
			_, report := reported(w, "git commit -q --allow-empty -m ordinary", flags...)
			expectState(w, report, "protect", "held", "")
			out, report := reported(w, linking+c.script, flags...)
			out.OK().Says("node_modules/x", "could not sweep")
			expectState(w, report, "protect", "partial", "node_modules/x")
		})
	}
}

func TestASubmodulesIndexIsWatchedFromItsWorktree(t *testing.T) {
	w := committed(t, "true")
	w.Outside("git -c protocol.file.allow=always submodule -q add $PWD sub; git -C sub worktree add -q ~/wt")
	w.Inside(linking + "plant sub/node_modules/x").OK()
	w.Dir = w.Path("~/wt")
	_, report := reported(w, addGitlinkToMain)
	expectState(w, report, "protect", "partial", "sub/node_modules/x")
}

func TestAKilledRunsGitlinkInTheMainIndexIsToldOf(t *testing.T) {
	for name, next := range map[string]string{"from the same worktree": "~/wt", "from the main one": ""} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside("git worktree add -q ~/wt")
			w.Inside(linking + "plant node_modules/x").OK()
			w.Dir = w.Path("~/wt")
			killedAfter(w, addGitlinkToMain)
			w.Dir = w.Path(cmp.Or(next, w.Workspace))
			out, report := reported(w, "true")
			out.Says("node_modules/x")
			expectState(w, report, "protect", "partial", "node_modules/x")
		})
	}
}

func TestAGitlinkIsSearchedOnceUndoBringsItsRepositoryBack(t *testing.T) {
	w := committed(t, "true")
	w.Inside(linking + "git clone -q . c; cd c; git branch b $(link node_modules/x)").OK()
	w.Inside("rm -rf c", "--checkpoint").OK()
	w.Inside(linking + "git branch b $(link other)").OK() // it rewrites the record
	w.Jail("undo", "-y").OK()
	w.Inside(linking + "plant c/node_modules/x").OK().Says("c/node_modules/x/.git/config")
}

func TestAKilledRunsCommitsOutlastAnotherKill(t *testing.T) {
	for name, c := range map[string]struct{ before, killed string }{
		"a new commit":     {"true", "git branch b $(after $(link node_modules/x))"},
		"a deeper history": {"git branch b $(after $(link node_modules/x)); git rev-parse b >.git/shallow", "rm .git/shallow"},
	} {
		for suffix, flags := range map[string][]string{"": nil, ", in a named sandbox": {"--name", "test"}} {
			t.Run(name+suffix, func(t *testing.T) {
				w := committed(t, "true")
				w.Inside(linking + "plant node_modules/x;" + c.before).OK()
				killedAfter(w, linking+c.killed)
				killedAfter(w, "true")
				defer w.Jail("stop", "--all")
				w.Inside("true", flags...).OK().Says("node_modules/x/.git/config")
			})
		}
	}
}
