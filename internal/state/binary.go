package state

import "regexp"

// temporaryBinary matches where go run puts a program: in its work directory, or in the build cache.
const temporaryBinary = `/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`

// IsTemporaryBinary reports whether a program is one that go run built. No setting should name
// it, as it goes away, and the next build has another path.
func IsTemporaryBinary(path string) bool {
	return regexp.MustCompile(temporaryBinary).MatchString(path)
}
