package devenv

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/names"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// cacheTiers lists the directories of kept caches that a run reads. It writes the first,
// which only runs of its own kind read. A plain run can change the workspace anyway, so
// its tier is also read by the other runs that have no credentials.
func cacheTiers(d *plan.Draft, caller plan.Caller, given []string) (tiers []string) {
	s := d.Spec()
	if caller.CacheDir == "" || !s.Policy.KeepCaches || s.Workspace == "" {
		return nil
	}
	root := filepath.Join(d.Resolve(caller.CacheDir).Path, state.Key(s.Workspace))
	plain, own := root+"/v1-open", root+"/v1-"+string(s.Policy.Access)
	switch {
	case len(given) > 0:
		tiers = []string{own + "-" + state.Key(strings.Join(given, "\x00"))}
	case s.Policy.Access == spec.AccessWrite:
		tiers = []string{plain}
	default:
		tiers = []string{own, plain}
	}
	// The first release kept here what any run with credentials added, for all runs to read.
	if shared := root + "/v1-guarded"; paths.Exists(shared) {
		tiers = append(tiers, shared)
	}
	return tiers
}

// CredentialsGiven names the variables and paths by which the policy may hand the command
// a credential. In doubt, it does.
func CredentialsGiven(d *plan.Draft, environ spec.Environ) (given []string) {
	s := d.Spec()
	for name, value := range environ.Matching(s.Policy.PassEnv) {
		// MAKEFLAGS stays out only because it names descriptors.
		plainMake := name == "MAKEFLAGS" && !text.HoldsCredential(value)
		if !plainMake && !isHarmless(name, value) {
			given = append(given, name)
		}
	}
	for name, value := range s.Policy.SetEnv {
		if names.SuggestsSecret(name) || text.MayHoldCredential(value) {
			given = append(given, name)
		}
	}
	for _, secret := range s.Policy.Secrets { // a poisoned cache could use it
		given = append(given, secret.Name)
	}
	for _, path := range s.Granted {
		if isSecret(d, d.Resolve(path)) {
			given = append(given, path)
		}
	}
	for _, path := range slices.Concat(s.Policy.Unhide, s.Policy.Sockets) {
		given = append(given, filepath.Clean(s.Absolute(path)))
	}
	if s.Policy.SSHAgent {
		given = append(given, "network.ssh_agent")
	}
	slices.Sort(given)
	return slices.Compact(given)
}
