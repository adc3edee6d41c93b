package held

import (
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestARestoredLinkWidensNoGrant(t *testing.T) {
	w := jailtest.New(t)
	w.Write("~/diary", "made-up-secret")
	w.Inside("mkdir ~/tools; ln -s " + w.Path("~/diary") + " ~/tools/data").OK()
	w.Jail("held", "restore", w.Path("~/tools")).OK()
	w.Inside("cat "+w.Path("~/tools/data"), "--read", w.Path("~/tools/data")).Exits(125).Omits("made-up-secret")
	w.Inside("cat "+w.Path("~/diary"), "--read", w.Path("~/diary")).OK().Says("made-up-secret")
}

func TestARestoredRepositoryIsNotTheUsersOwn(t *testing.T) {
	w := jailtest.New(t)
	w.Inside(`set -e; git init -qb main ~/new; cd ~/new; git config user.name A; git config user.email a@example.com
		echo A=1 > prod.env; git add -f .; git commit -qm one
		git switch -qc side; mkdir .vscode; echo planted > .vscode/tasks.json; git add .; git commit -qm two; git switch -q main`).OK()
	w.Jail("held", "restore", w.Path("~/new")).OK()
	w.Workspace, w.Dir = w.Path("~/new"), w.Path("~/new")
	w.Inside("cat prod.env").OK().Says("A=1")
	w.Write("prod.env", "A=made-up-secret\n")
	w.Inside("git switch -q side; cat prod.env").Omits("made-up-secret").Says("moved it out")
	if w.Exists(".vscode") {
		t.Error("a command's commit counted as the user's")
	}
}
