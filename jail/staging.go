package jail

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/stage"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// startStaging puts the workspace's staged set over it, under review.
func (s *sandbox) startStaging() error {
	p := s.plan
	if len(p.staged) == 0 {
		return nil
	}
	if !s.host.UserNamespaces {
		return errors.New("changes cannot be staged for review without user namespaces, so nothing was run\n" + s.host.advice())
	}
	set, err := stage.Open(state.State(p.caller.get), p.workspace, p.staged)
	if err != nil {
		return err
	}
	s.atEnd(func(*Result) {
		line, err := set.Finish()
		if err != nil {
			s.note(err.Error())
		} else if s.launched {
			s.note(line)
		}
	})
	for _, layer := range set.Layers() {
		if slices.Contains(p.staged, layer.Lower) {
			if err := p.stageOn(layer); err != nil {
				return err
			}
		}
	}
	return set.Protect(p.protectedWithLinks(), p.unprotected)
}

// stageOn makes a staged folder's overlay write to the layer. The plan was made
// from the host's files, so it drops the mounts on what earlier runs took away:
// a staged link in their path must not lead them elsewhere.
func (p *Plan) stageOn(layer stage.Layer) error {
	m := p.tree.Get(layer.Lower)
	if m == nil || m.Kind != mounts.Overlay { // the policy hides it
		return nil
	}
	m.Upper, m.Work = paths.Resolve(layer.Upper).Path, paths.Resolve(layer.Work).Path
	for _, inner := range p.tree.Below(layer.Lower) {
		if layer.Replaces(inner.Path, inner.Dir) {
			p.tree.Remove(inner)
		}
	}
	if p.dir != layer.Lower && paths.Within(p.dir, layer.Lower) && layer.Replaces(p.dir, true) {
		return fmt.Errorf("the staged changes delete the working folder; start in %s, or run jail discard", text.Quote(p.workspace))
	}
	return nil
}

// protectedWithLinks returns the protected paths, and the links that lead to them.
func (p *Plan) protectedWithLinks() []string {
	protected := slices.Collect(maps.Keys(p.protected))
	for _, path := range slices.Concat(p.policy.Files.Protect, p.survey.Protected) {
		for _, link := range p.resolver.Resolve(p.absolute(path)).Links {
			if paths.WithinAny(link.Path, p.staged) {
				protected = append(protected, link.Path)
			}
		}
	}
	slices.Sort(protected)
	return protected
}
