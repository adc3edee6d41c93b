package protect

import (
	"path"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// IsDotenv reports whether tools load a path into their environment unasked: it is named
// .env, or a .env beside it or in a directory above is a link to it.
func IsDotenv(host *paths.Resolver, abs string) bool {
	if strings.EqualFold(path.Base(abs), ".env") {
		return true
	}
	for dir := path.Dir(abs); dir != "/" && dir != "."; dir = path.Dir(dir) {
		if link := dir + "/.env"; host.Lstat(link).Target != "" && host.Resolve(link).Path == abs {
			return true
		}
	}
	return false
}
