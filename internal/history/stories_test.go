package history

import "testing"

// A Story is scripts that a command and the user take turns to run, the command first.
type Story struct {
	Name  string
	Turns []string
	Want  string
}

func (f *Fixture) Play(story Story) {
	f.Helper()
	for i, script := range story.Turns {
		if i%2 == 0 {
			f.Jailed(script)
		} else {
			f.User(script)
		}
	}
}

// Stories hold in any kind of repository.
var Stories = []Story{
	{"added", []string{"echo evil > note; git add note"}, "first evil"},
	{"another path", []string{":", "echo evil > note; git add note; git commit -qm note"}, "evil"},
	{"committed", []string{"put evil; put evil2"}, "first evil evil2"},
	{"the user's later ones", []string{"put evil", "put mine; put mine2", "put evil2"}, "first mine mine2 evil evil2"},
	{"the user commits on top", []string{"put evil", "other a; git tag -am v v; git stash -q"}, "first evil"},
	{"the user merges", []string{"git checkout -qb b; put evil; git checkout -q main", "other a; git merge -q --no-edit b; git branch -qd b"}, "evil"},
	{"the user makes the same", []string{"put same; git reset -q --hard HEAD~", "other a; put same"}, "same"},
	{"rebased inside", []string{":", "git checkout -qb b; put mine; git checkout -q main; other a", "git rebase -q main b"}, "mine"},
	{"gc inside", []string{":", "put mine", "put evil; other a; prune", "other b; put mine2"}, "first mine mine2 evil"},
	{"gc outside", []string{"put evil; other a", "git reset -q --hard HEAD~; put mine; prune"}, "first mine evil"},
	{"packed inside, pruned outside", []string{"put evil; other a; prune", "git reset -q --hard HEAD~; prune", ":", "put mine"}, "first mine evil"},
	{"pruned in steps", []string{"put evil; other a; prune", "other b", ":", "git reset -q --hard HEAD~2; prune"}, "first evil"},
	{"dropped and brought back", []string{"put evil", ":", "git reset -q --hard HEAD~", "git reset -q --hard HEAD@{1}"}, "evil"},
	{"the user's stashes", []string{":", "for c in mine mine2; do echo $c > " + tasks + "; git stash -q; done"}, "mine mine2"},
	{"a buried stash", []string{"for c in evil evil2 evil3; do echo $c > " + tasks + "; git stash -q; done", "git stash drop -q; git stash drop -q"}, "evil evil2 evil3"},
	{"a tag", []string{"git checkout -q --detach; put evil; git tag -am v v; git checkout -q main", "git branch b v"}, "first evil"},
	{"a merge under way", []string{"git checkout -q --detach; put evil; git checkout -q main; git merge -q --no-ff --no-commit HEAD@{1}", "git commit -qm m"}, "evil"},
	{"a linked worktree", []string{":", "git worktree add -q --detach ../w; cd ../w; put mine", "cd ../w; put evil", "cd ../w; git branch b"}, "mine evil"},
	{"replace refs", []string{":", "put mine", "put evil; git replace HEAD~ HEAD; git replace --graft HEAD", "other a"}, "evil"},
	{"grafts", []string{"put evil; other a; git rev-parse HEAD > .git/info/grafts", "git branch b $(git cat-file -p HEAD | sed -n 's/^parent //p')"}, "evil"},
	{"grafts below the user's", []string{"put evil; echo $(git rev-parse HEAD~ HEAD) > .git/info/grafts"}, "evil"},
	{"a shallow file", []string{"put evil", "other a", "git rev-parse HEAD > .git/shallow"}, "evil"},
	{"a forged commit", []string{"put evil; forge HEAD~ HEAD"}, "evil"},
	{"a forged tree", []string{"put evil; forge HEAD~:.vscode HEAD:.vscode"}, "evil"},
	{"a forged parent", []string{"put evil", "other a", "forge HEAD~^{tree} HEAD~2^{tree}"}, "evil"},
	{"a forged blob", []string{"put evil; forge HEAD~:" + tasks + " HEAD:" + tasks}, "first evil"},
	{"alternates", []string{"put evil; mv .git/objects ../o; mkdir -p .git/objects/info; echo ../../../o > .git/objects/info/alternates", "other a"}, "evil"},
}

func TestStories(t *testing.T) {
	for _, story := range Stories {
		t.Run(story.Name, func(t *testing.T) {
			f := NewFixture(t, "")
			f.Play(story)
			f.expect(story.Want)
		})
	}
}

func TestReftables(t *testing.T) {
	for i, story := range Stories {
		f := NewFixture(t, "--ref-format=reftable --object-format="+[]string{"sha1", "sha256"}[i%2])
		f.Play(story)
		f.expect(story.Want)
	}
}
