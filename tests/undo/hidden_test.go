package undo

import (
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

const (
	hide     = `hide() { printf '[files]\nhide = ["%s"]\n' "$1" > .jail.toml; }; `
	token    = "//registry.example.com/:_authToken=madeUp0123456789abcdef"
	readsAll = "grep -rs madeUp . || true"
)

func TestAHiddenFileDoesNotComeBackReadable(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ cover, uncover string }{
		"ignored link":   {"ln -s conf/x .env; echo .env > .gitignore", "rm .env"},
		"link to folder": {"ln -s conf .secrets; echo .secrets > .gitignore", "rm .secrets"},
		"token":          {"ln -s conf/x .npmrc", "rm .npmrc"},
		"home":           {"ln -s $PWD/conf ~/.aws", "rm ~/.aws"},
		"entry":          {"hide conf", "hide other"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := jailtest.New(t)
			w.Write("conf/x", token)
			w.Outside(hide + c.cover)
			run(w, readsAll).Omits("madeUp")
			w.Outside("rm -r conf")
			undo(w).OK().Omits("hold")
			w.Read("conf/x")

			w.Outside(hide + c.uncover + "; rm -r conf")
			undo(w, "conf").OK().Says("it was hidden")
			w.Inside(readsAll).Omits("madeUp")
			w.Jail("held", "restore", "conf/x").OK()
			w.Inside(readsAll).Says("madeUp")
		})
	}
}

func TestAFileThatItsNameHidesComesBack(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Write(".npmrc", token)
	w.Write("prod.env", token)
	run(w, "true")
	w.Outside("rm .npmrc prod.env")
	undo(w).OK().Omits("hold")
	w.Inside("test -e .npmrc -a -e prod.env; " + readsAll).OK().Omits("madeUp")
}

func TestUndoGoesByTheEntriesOfToday(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Outside("echo store > .gitignore; echo planted > deploy")
	run(w, "true")
	w.Write("store/x", token)
	w.Outside(hide + `ln -s store data; hide data/x; echo 'protect = ["deploy"]' >> .jail.toml; echo mine > deploy; ln -s store plain`)
	undo(w).OK().Says("left as it is: data")
	w.Inside("test ! -L plain; cat deploy; " + readsAll).OK().Says("mine").Omits("madeUp")
}

func TestARestoreTellsWhatItUncovers(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Write("x", token)
	w.Write("prod.env", token)
	w.Inside("echo BASH_ENV=planted > .env").OK()
	w.Outside("ln -sf x .env")
	w.Jail("held", "restore").OK().Says("x is no longer hidden").Omits("prod.env")
}
