// Package profiles loads named policies: the built-in ones, the user's and the
// workspace's.
//
// A profile is put together from layers: the built-in profile, the user's
// config.toml, the workspace's .jail.toml, then flags. Lists add up and single
// values replace. A file in the workspace may only tighten until the user has
// trusted it; see [Inspect].
package profiles

import (
	"errors"
	"slices"
	"strings"

	"github.com/jail/jail/jail"
	"github.com/jail/jail/jail/rules"
)

// A Profile is a sandbox policy together with what an agent may do under it.
type Profile struct {
	// Name is the profile's name, or the path of its file.
	Name string
	// Description says in one line what the profile is for.
	Description string
	Policy      jail.Policy
	// Tools names the tools that an agent is offered.
	Tools []string
	// Approval says when a person is asked before an agent's call: "never",
	// "rules" or "always".
	Approval string
	// Rules are added to the built-in command rules, and RulesOff names those
	// that are switched off.
	Rules    []Rule
	RulesOff []string

	registries bool
	settings   []Setting // those in force, in the order of the layers
	// closedSecrets are those that a lock or --net none took out.
	closedSecrets []jail.Secret
	lockedOut     []Setting // those that the profile's locks kept out
}

// A Rule stops an agent's shell command, or has a person asked about it.
type Rule struct {
	// Match is the command, and Action is "deny" or "ask".
	Match, Action string
	// Reason and Instead tell the agent why, and what to do in its place.
	Reason, Instead string
}

// A Setting is one single value of a profile, or one entry of a list.
type Setting struct {
	// Key is spelled as in a profile: "files.hide".
	Key string
	// Value is spelled as in a flag: "256M". For env.set it is NAME=VALUE.
	Value string
	// Origin says where it was set: a built-in profile, FILE:LINE or a flag.
	Origin string

	rule   *Rule
	secret *jail.Secret
}

// Options says which profile to load, and for whom.
type Options struct {
	// Name is a profile's name, or a file if it holds a slash or ends in
	// ".toml". Empty means the default profile.
	Name string
	// Dir is the working folder; empty means that of the process.
	Dir string
	// Workspace names the workspace; empty means the one that encloses Dir.
	Workspace string
	// Environ is the caller's environment; nil means that of the process.
	Environ []string
	// IgnoreWorkspaceFile leaves the workspace's .jail.toml unread.
	IgnoreWorkspaceFile bool
	// Overrides are the last layer. Here a network.mode of "none" also closes
	// the hosts and ports that the other layers opened.
	Overrides []Setting
}

// Load puts a profile together from all layers. It refuses a file in the
// workspace that widens any profile and is not trusted. Under
// network.registries it may run the user's package managers, in a sandbox.
func Load(o Options) (*Profile, error) {
	l, err := open(o)
	if err != nil {
		return nil, err
	}
	p, err := l.resolve(l.name)
	if err == nil {
		err = l.checkTrust()
	}
	if err == nil {
		err = p.override(slices.Concat(l.inherited(p.Name), l.guards, o.Overrides))
	}
	if err == nil {
		err = l.checkReview(p)
	}
	if err == nil {
		err = p.allowRegistries(l.workspace, l.environ)
	}
	if err != nil {
		return nil, err
	}
	if o.Workspace != "" {
		p.Policy.Files.Workspace = l.workspace
	}
	p.expandSlugs(l)
	p.keepClosedSecrets()
	p.passRulesToAgents()
	if err := p.validate(); err != nil {
		return nil, err
	}
	return p, nil
}

// Restrictions returns the paths that the profile which Load would give hides
// and protects. Those only tighten, so it needs no trust, and it runs nothing.
func Restrictions(o Options) (hide, protect []string, err error) {
	l, err := open(o)
	if err != nil {
		return nil, nil, err
	}
	p, err := l.resolve(l.name)
	if err == nil {
		err = p.override(slices.Concat(l.inherited(p.Name), o.Overrides))
	}
	if err != nil {
		return nil, nil, err
	}
	p.expandSlugs(l)
	return p.Policy.Files.Hide, p.Policy.Files.Protect, nil
}

// override applies the last layer. Whoever asks for no network there means
// none but what they name along with it.
func (p *Profile) override(settings []Setting) error {
	offline := false
	for _, s := range settings {
		if s.Key == "network.mode" {
			_, mode, _ := lookup(s.Key).parse(s.Value)
			offline = mode == "none"
		}
	}
	if offline {
		p.closedSecrets = append(p.closedSecrets, p.Policy.Secrets...)
		p.Policy.Network, p.Policy.Secrets, p.registries = jail.Network{Deny: p.Policy.Network.Deny}, nil, false
		p.settings = slices.DeleteFunc(p.settings, func(s Setting) bool {
			ofNetwork := s.Key == "secrets" || strings.HasPrefix(s.Key, "network.")
			noTokens := s.Key == "network.registry_tokens" && s.Value == "false"
			return ofNetwork && s.Key != "network.deny" && !noTokens
		})
	}
	p.handOverSecrets(settings)
	return p.applyAll(settings)
}

// Builtin returns a built-in profile as it is shipped, without the other
// layers or the user's registries. A path in it that depends on the project is
// for the working folder of the process.
func Builtin(name string) (*Profile, error) {
	p, err := new(layers).resolve(name)
	if err != nil || !slices.ContainsFunc(p.settings, hasSlug) {
		return p, err
	}
	l, err := locate(Options{})
	if err != nil {
		return nil, err
	}
	p.expandSlugs(l)
	p.passRulesToAgents()
	return p, nil
}

// A Summary describes a profile that can be loaded by name.
type Summary struct {
	Name, Description string
	// Origin is the FILE:LINE that first defines the profile, or "" for a
	// built-in one.
	Origin string
	// Default marks the profile that is used when none is named.
	Default bool
}

// List describes the built-in profiles, the user's and the workspace's, whether
// or not the last are trusted.
func List(o Options) ([]Summary, error) {
	l, err := open(o)
	if err != nil {
		return nil, err
	}
	standard, err := l.recipe("")
	if err != nil {
		return nil, err
	}
	var list []Summary
	for _, name := range l.names() {
		p, err := l.resolve(name)
		if err != nil {
			return nil, err
		}
		list = append(list, Summary{name, p.Description, l.definedIn(name), sameName(name, standard.name)})
	}
	return list, nil
}

// Settings lists the entries that are in force, in the order of the layers.
func (p *Profile) Settings() []Setting { return p.inForce() }

// Origin says where an entry of the profile was set: in a built-in profile, at
// FILE:LINE or by a flag. An empty value matches the key's last entry. It
// returns "" when there is no such entry.
func (p *Profile) Origin(key, value string) string {
	for _, s := range slices.Backward(p.settings) {
		if s.Key != key {
			continue
		}
		named := lookup(key).kind == kindVariables || lookup(key).kind == kindSecrets
		byName := named && strings.HasPrefix(s.Value, value+"=")
		if value == "" || s.Value == value || !lookup(key).addsUp() || byName {
			return s.Origin
		}
	}
	return ""
}

// validate checks the policy and the rules, and says where a bad entry came from.
func (p *Profile) validate() error {
	err := p.Policy.Validate()
	if bad := (*jail.PolicyError)(nil); errors.As(err, &bad) {
		return failAt(Setting{Origin: p.Origin(bad.Key, bad.Value)}, "%w", err)
	}
	if err != nil {
		return err
	}
	return p.validateRules()
}

// RuleSet returns the command rules in force: the built-in ones and Rules, less RulesOff.
func (p *Profile) RuleSet() (*rules.Set, error) {
	var own []rules.Rule
	for _, rule := range p.Rules {
		own = append(own, rules.Rule(rule))
	}
	return rules.New(own, p.RulesOff)
}

// passRulesToAgents spells the rules of all layers as one profile, for use inside.
func (p *Profile) passRulesToAgents() {
	if len(p.Policy.Agents.Names) == 0 {
		return
	}
	only := Profile{Name: "the command rules"}
	for _, s := range p.settings {
		if slices.Contains([]string{"approval", "rules", "rules_off"}, s.Key) {
			s.Origin = "" // so that moving a line changes no policy
			only.settings = append(only.settings, s)
		}
	}
	p.Policy.Agents.Rules = only.String()
}

func (p *Profile) validateRules() error {
	if len(p.Rules)+len(p.RulesOff) == 0 {
		return nil
	}
	_, err := p.RuleSet()
	if err == nil {
		return nil
	}
	// Find the entry that gives this error on its own.
	for _, s := range p.settings {
		var alone error
		switch s.Key {
		case "rules":
			_, alone = (&Profile{Rules: []Rule{*s.rule}}).RuleSet()
		case "rules_off":
			_, alone = (&Profile{Rules: p.Rules, RulesOff: []string{s.Value}}).RuleSet()
		}
		if alone != nil && alone.Error() == err.Error() {
			return failAt(s, "%w", err)
		}
	}
	return err
}
