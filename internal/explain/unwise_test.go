package explain

import (
	"strings"
	"testing"
)

func TestTooWide(t *testing.T) {
	for want, paths := range map[bool]string{
		true:  "/ /etc /srv/homes /srv/homes/me /srv/homes/me/.config /srv/homes/me/.local/share /home/other /var/lib /run/user/7",
		false: "/etc/app /srv/homes/me/data /srv/homes/me/.config/app /srv/home /var/lib/app",
	} {
		for path := range strings.FieldsSeq(paths) {
			if TooWide(path, "/srv/homes/me") != want {
				t.Errorf("%s: want %v", path, want)
			}
		}
	}
}

func TestLooksSecret(t *testing.T) {
	for want, paths := range map[bool]string{
		true:  "/h/.ssh/config /h/app/Credentials.json /h/tls/server.key /h/secret-santa/app/.env.local /h/.vault-token /h/.cache/hub/token",
		false: "/h/data/a.csv /h/models/tokenizer.json /h/secret-santa/lib/a.go /h/keyboard",
	} {
		for path := range strings.FieldsSeq(paths) {
			if looksSecret(path, "/h/secret-santa/app") != want {
				t.Errorf("%s: want %v", path, want)
			}
		}
	}
}
