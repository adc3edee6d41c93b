//go:build !guest

package containment

import "testing"

func TestAPackageOnceCoveredIsSearchedFromAnyWorkspace(t *testing.T) {
	const pkg = "lib/node_modules/x"
	inner, other := []string{"--workspace", "lib"}, []string{"--workspace", "other", "--write", "."}
	for name, test := range map[string]struct {
		file         string
		first, later []string
	}{
		"the outer one, then the inner": {".env", nil, inner},
		"the inner one, then the outer": {".env", inner, nil},
		"a granted folder, twice":       {".env", other, other},
		"the package's own packages":    {"node_modules/.env", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(_ *testing.T, w *world) {
				file := w.Write(pkg+"/"+test.file, secret)
				w.Outside("git init -q; git init -q other; cd lib; git init -q; echo node_modules >.gitignore; ln -s node_modules/x linked").OK()
				w.Inside("rm "+w.Path("lib/linked"), test.first...).OK()
				unseen(w, "cat "+file, test.later...)
			})
		})
	}
}

func TestAPackageOnceCoveredStaysProtectedFromAnotherWorkspace(t *testing.T) {
	each(t, func(_ *testing.T, w *world) {
		file := w.Write("lib/node_modules/x/.mcp.json", "{}")
		w.Outside("git init -q; cd lib; git init -q; echo node_modules >.gitignore; touch node_modules/x/a; git add -f node_modules/x/a").OK()
		w.Inside("git -C lib rm -q --cached node_modules/x/a").OK()
		unchanged(w, file, appendTo(file), "--workspace", "lib")
	})
}
