package agenthome

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/workspace"
)

// HideLogins takes back a profile's unhiding of each login that the policy also hides. A
// second entry for the same file is the user's own, and stays. Paths count as in place.
func (r Request) HideLogins(policy spec.Policy, place *spec.Spec) spec.Policy {
	real := func(value string) string { return paths.Resolve(place.Absolute(value)).Path }
	for _, a := range named(r.Names) {
		login := "~/" + a.login
		hides := func(value string) bool {
			return paths.Within(real(login), real(value)) || paths.Within(real(filepath.Dir(login)), real(value))
		}
		i := slices.Index(policy.Unhide, login)
		if i < 0 || !slices.ContainsFunc(policy.Hide, hides) {
			continue
		}
		policy.Unhide = slices.Delete(slices.Clone(policy.Unhide), i, i+1)
		if slices.ContainsFunc(policy.Unhide, func(value string) bool { return real(value) == real(login) }) {
			continue
		}
		for _, dir := range policy.Write { // one that was made inside lies in the kept folder
			kept := real(dir) + "/" + filepath.Base(login)
			if paths.Parent(real(dir)) == real("~/"+KeptParent+"/"+a.name) && paths.Exists(kept) {
				policy.Hide = append(slices.Clip(policy.Hide), kept)
			}
		}
	}
	return policy
}

// findLogin hands the login over only where the policy unhides it.
func (s *setup) findLogin() {
	inside, planned := s.inside(s.login), s.draft.Spec()
	found := s.draft.Resolve(s.inHome(s.login))
	s.loginProtected = slices.ContainsFunc(planned.Policy.Protect, func(value string) bool {
		protected := s.draft.Resolve(planned.Absolute(value)).Path
		return paths.Within(found.Path, protected) || paths.Within(inside, protected)
	})
	switch {
	case s.mayBePlanted(found), !slices.Contains(planned.Unhidden, found.Path):
	case !found.Exists():
		s.keepsLogin = s.kept != ""
	case !found.Is(unix.S_IFREG):
	case found.Path != inside && !s.isGranted(found.Path): // earlier versions of jail let commands make that link
		s.tell(event.AgentLinkLeftOut, found.Path, inside)
	default:
		s.loginFile = found.Path
		origin := spec.Origin{Cause: event.AgentLogin, Key: "files.unhide", Value: found.Path}
		if s.loginProtected {
			origin.Cause = event.AgentLoginProtected
		}
		s.proposal.Files = append(s.proposal.Files, spec.Mount{Path: inside, Origin: origin}) // a plan holds no credential
	}
}

// A login keeps the user's file of tokens and the copy inside in step. A renewal ends the
// old tokens, so each side must soon hear of the other's. Only new values of the keys that a
// renewal changes go out, since other keys can make an agent run programs.
type login struct {
	renews []keyPattern
	file   string
	// protected says that nothing goes out.
	protected bool
	// copy is the path in private.
	private *os.Root
	copy    string
	// outside and inside are what each held at the last look.
	outside, inside []byte
}

func (l *login) sync() error {
	outside, err := paths.ReadSmall(l.file)
	current, parseErr := decode("", outside)
	if err != nil || parseErr != nil || len(current) == 0 { // it is gone, or half written
		return nil
	}
	changedOutside := !bytes.Equal(outside, l.outside)
	if inside, _ := workspace.ReadPrivate(l.private, l.copy); !bytes.Equal(inside, l.inside) {
		if !l.protected && l.takeRenewal(current, inside) {
			outside = encode("", current)
			if err := state.WriteFile(l.file, outside, 0o600); err != nil {
				return err
			}
		}
		l.inside = inside
	}
	if changedOutside {
		// Only a command can have made this fail, to its own loss.
		_ = state.Writer{Root: l.private, NoSync: true}.WriteFile(l.copy, outside, 0o600)
		l.inside = outside
	}
	l.outside = outside
	return nil
}

// takeRenewal reports whether it changed current. Where both sides have renewed, the user's stays.
func (l *login) takeRenewal(current tree, inside []byte) (changed bool) {
	before, _ := decode("", l.outside)
	renewed, _ := decode("", inside)
	for _, token := range leaves(renewed, l.renews) {
		old := get(before, token.Keys...)
		isAlike := isSet(old) && reflect.TypeOf(old) == reflect.TypeOf(token.Value)
		if isAlike && old != token.Value && old == get(current, token.Keys...) {
			set(current, token.Value, token.Keys...)
			changed = true
		}
	}
	return changed
}

// hasUnsaved reports whether the copy has tokens that the user's file never had.
func (l *login) hasUnsaved() bool {
	outside, _ := decode("", l.outside)
	inside, _ := decode("", l.inside)
	return slices.ContainsFunc(leaves(inside, l.renews), func(token leaf) bool { return get(outside, token.Keys...) != token.Value })
}
