package review

import (
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestApplyGoesByTheEntriesOfToday(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Outside("mkdir store; ln -s store data; ln -s store plain")
	w.Inside("rm data plain; echo planted > deploy", "--review").OK()
	w.Write("store/x", "madeUp")
	w.Write(".jail.toml", "[files]\nhide = ['data/x']\nprotect = ['deploy']\n")
	w.Jail("apply").OK().Says("jail apply data deploy")
	w.Inside("test ! -L plain; test ! -e deploy; cat store/x").OK().Omits("madeUp")
}

func TestKeepBothKeepsAHiddenFileHidden(t *testing.T) {
	t.Parallel()
	w := jailtest.New(t)
	w.Outside("mkdir private; echo madeUp | tee linked listed private/x; ln -s linked .env; touch plain")
	w.Write(".jail.toml", "[files]\nhide = ['listed', 'private']\n")
	const edit = "echo $$ | tee -a linked listed private/x plain"
	w.Inside(edit, "--review", "--unhide", ".env", "--unhide", "listed", "--unhide", "private").OK()
	w.Outside(edit + "; rm .env linked")
	w.Jail("apply", "--keep-both").OK()
	w.Outside("grep madeUp linked.staged.env; grep madeUp private/x.staged; test -e plain.staged")
	w.Inside("grep -rs madeUp . || true").OK().Omits("madeUp")
}

func TestApplySaysThatItCannotReadTodaysEntries(t *testing.T) {
	w := jailtest.New(t)
	w.Inside("echo new >file", "--review").OK()
	w.Write(".jail.toml", "files.protect = [")
	w.Jail("apply").OK().Says("without your present hide and protect entries", ".jail.toml", "applied")
}
