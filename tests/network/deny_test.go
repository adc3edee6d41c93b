package network

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestDenyBeatsAllow(t *testing.T) {
	w, m := jailtest.New(t), newMock(t)
	newNameServer(t)
	port := fmt.Sprint(m.port)
	for _, c := range []struct {
		allow, deny, host string
		// byAddress says that it takes a look-up to know, which jail why does not make.
		byAddress bool
	}{
		{"--allow-host " + dbName, dbName, dbName, false},
		{"--allow-host " + dbName, "*.example.com:" + port, dbName, false},
		{"--allow-host *", "DB.example.com.", dbName, false},
		{"--allow-host " + dbName, unnamedAddr, dbName, true},
		{"--allow-host *", "203.0.113.0/24", "api.example.com", true},
		{"--allow-host " + unnamedAddr, "*", unnamedAddr, false},
		{"--allow-host 10.9.0.0/16", "mirror.example.com", "mirror.example.com", false},
		{"--host-port " + port, "localhost", "127.0.0.1", false},
		{"--host-port " + port, m.at("127.0.0.1"), "::1", false},
		{"--allow-host " + m.at("127.0.0.2"), "127.0.0.0/8", "127.0.0.2", false},
	} {
		allow := strings.Fields(c.allow)
		deny := slices.Concat(allow, []string{"--deny-host", c.deny})
		fetch(w, m, c.host, slices.Concat(allow, []string{"--deny-host", "other.example.org", "--deny-host", "*:1"})...).OK().Says(greeting)
		m.seen()
		fetch(w, m, c.host, deny...).Fails().Says("the deny list has").Omits("to allow it")
		w.Inside(strings.Join(curls, m.url(c.host)+" || true; ")+m.url(c.host), deny...).Fails().Says("the deny list has")
		m.sawNothing(t)
		if !c.byAddress {
			w.Jail(append([]string{"why", "connect", m.at(c.host)}, deny...)...).Exits(1).Says("the deny list has")
		}
	}
}

func TestDenyIsShownOrRefused(t *testing.T) {
	w := jailtest.New(t)
	w.Inside("true", "--dry-run", "--host-port", "5432", "--deny-host", "localhost:5432").OK().Says("never localhost:5432").Omits("the host's port")
	w.Inside("echo ran", "--net", "host", "--deny-host", "example.org").Exits(125).Says("example.org", "cannot block").Omits("ran\n")
	w.Jail("why", "connect", "example.org", "--net", "host", "--deny-host", "example.org").Exits(125)
}

func TestDenyBeatsTheRegistries(t *testing.T) {
	w, m := jailtest.New(t), newMock(t)
	w.Write("~/.npmrc", "registry="+m.url("mirror.example.com"))
	script := "curl -fsS " + m.url("mirror.example.com")
	w.Inside(script, "--registries").OK().Says(greeting)
	m.seen()
	w.Inside(script, "--registries", "--deny-host", "mirror.example.com").Fails().Says("the deny list has")
	m.sawNothing(t)
}

func TestBlockedConnectionsAreToldAfterASuccess(t *testing.T) {
	w, m := jailtest.New(t), newMock(t)
	w.Need("npm")
	w.Write("package.json", `{"scripts": {"test": "true"}}`)
	w.Write("~/.npmrc", "registry=http://npm.example.com/\nfetch-retries=0\n")
	for _, flags := range [][]string{nil, {"--allow-host", "api.example.com"}} {
		w.Inside("curl -s https://db.example.org || true", flags...).OK().Says("to allow it: --allow-host db.example.org\n")
		w.Inside("curl -s "+m.url("localhost")+" || true", flags...).OK().Says(fmt.Sprint("--host-port ", m.port))
		w.Inside("curl -s https://db.example.org || true", append(flags, "-q")...).OK().Omits("jail:")
		w.Inside("curl -s https://telemetry.example.org || true", flags...).OK().Says("--allow-host telemetry.example.org\n")
		w.Inside("label=telemetry; curl -s https://$label.example.org || true; npm test", flags...).OK().Omits("jail:")
	}
	w.Inside("unset npm_config_update_notifier npm_config_prefer_offline; npm test").OK().Omits("jail:")
}
