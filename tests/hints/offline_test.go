package hints

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestAnAuditThatCannotBeMadeFails(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer registry.Close()
	w := jailtest.New(t)
	w.Need("npm")
	w.Write("~/.npmrc", "registry="+registry.URL+"\nupdate-notifier=false\n")
	w.Write("package.json", `{"scripts": {"ci": "npm audit"}, "dependencies": {"dep": "1"}}`)
	w.Write("package-lock.json", `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"dep": "1"}}, "node_modules/dep": {"version": "1.0.0"}}}`)
	w.Inside("npm run ci").Fails().Says("to allow it: ").Omits("0 vulnerabilities")
	w.Inside("npm run ci", "--registries").OK().Says("0 vulnerabilities")
}

func TestGoDoesNotSkipItsSearchForUpdates(t *testing.T) {
	w := jailtest.New(t)
	w.Need("go")
	w.Write("~/.config/go/env", "GOSUMDB=off\nGOFLAGS=-mod=mod\n")
	w.Write("~/go/pkg/mod/cache/download/example.com/x/@v/v1.0.0.mod", "module example.com/x\n")
	w.Write("~/go/pkg/mod/cache/download/example.com/x/@v/v1.0.0.info", `{"Version": "v1.0.0"}`)
	w.Write("go.mod", "module a\ngo 1.22\nrequire example.com/x v1.0.0\n")
	w.Inside("go list -m all").OK().Says("example.com/x").Omits("jail:")
	w.Inside("go list -m -u all").Fails().Says("no-network-in-jail", "to allow it: --registries\n")
}

func TestASearchOfOnlyTheCacheIsTold(t *testing.T) {
	const warning = "uv had only its cache"
	w := jailtest.New(t)
	uv := w.Write("bin/uv", "#!/bin/sh\n")
	w.Jail("run", uv, "pip", "list", "--outdated").OK().Says(warning, "--registries")
	w.Jail("run", uv, "pip", "list").OK().Omits("jail:")
	w.Jail("run", "--allow-host", "example.com", uv, "pip", "list", "--outdated").OK().Omits("jail:")
}

func TestAGlobalInstallIsExplainedAndNpmsLogKept(t *testing.T) {
	const hint = "install into the project, or run this outside jail"
	w := jailtest.New(t)
	w.Need("npm")
	w.Write("package.json", `{"name": "made-up", "version": "1.0.0"}`)
	prefix := w.Mkdir("~/prefix")
	w.Mkdir(prefix + "/lib/node_modules")
	out := w.Inside("true; npm install -g . --prefix "+prefix, "--read", prefix).Fails().Says(prefix+"/lib/node_modules/made-up", hint)
	kept := regexp.MustCompile(`jail kept a copy: (\S+)`).FindStringSubmatch(out.Stderr)
	if kept == nil || !strings.Contains(w.Read(kept[1]), "verbose argv") {
		t.Fatalf("npm's log is lost: %v", out)
	}
	w.Inside("cat "+kept[1]+" ~/.npm/_logs/*").Fails().Omits("verbose", "kept a copy")

	mise := tool(w, "mise")
	w.Jail("run", mise, "install", "node").Exits(3).Says(hint)
	w.Jail("run", mise, "run", "test").Exits(3).Omits("jail:")
	w.Jail("run", "--write", prefix, mise, "install", "node").Exits(3).Omits("jail:")
}
