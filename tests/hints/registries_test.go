package hints

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestRegistriesJoinAnyProfile(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "a package") }))
	defer registry.Close()
	w := jailtest.New(t)
	w.Need("curl")
	w.Write("~/.npmrc", "registry="+registry.URL+"\n")
	fetch := "curl -fsS " + registry.URL
	w.Inside(fetch, "-p", "read-only").Fails()
	w.Inside(fetch+"; touch made", "-p", "read-only", "--registries").Fails().Says("a package", "Read-only")
}

func TestASecondProfileIsTold(t *testing.T) {
	w := jailtest.New(t)
	w.Inside("touch made", "-p", "install", "-p", "read-only").Fails().Says("-p read-only replaces -p install", "--registries")
	w.Inside("touch made", "-p", "read-only", "-p", "dev").OK().Says("replaces").Omits("--registries")
	w.Inside("true", "-p", "dev", "-p", "dev").OK().Omits("jail:")
}
