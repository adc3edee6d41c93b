package bench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/jail/jail/internal/bench/peers"
	"github.com/jail/jail/internal/text"
)

func peerContest(s *site) (contest, error) {
	plan, err := s.output(s.jailJob("run", "--dry-run"))
	if err != nil {
		return contest{}, fmt.Errorf("cannot plan a run: %w", err)
	}
	wrappers := []wrapper{{arm{Row: Row{Name: "jail", Enforces: "the default profile"}}, s.jailJob("run", "--")}}
	for _, peer := range peers.All() {
		if w, err := s.peerWrapper(peer, plan); err != nil {
			s.report.skip(peer.Name, err.Error())
		} else {
			wrappers = append(wrappers, w)
		}
	}
	if len(wrappers) == 1 {
		return contest{what: "other sandboxes"}, nil
	}
	return s.startContest("other sandboxes", Table{Name: peersTable, Title: "Start-up of other sandboxes"}, wrappers), nil
}

func (s *site) peerWrapper(peer peers.Peer, plan string) (wrapper, error) {
	program := s.find(peer.Program)
	if program == "" {
		return wrapper{}, errors.New("not on PATH outside the workspace")
	}
	j := s.job(program)
	ask := func(args ...string) string {
		answer, _ := s.output(j.with(args...))
		return answer
	}
	args, err := peer.Prepare(peers.Site{Home: s.home, Workspace: s.workspace, Plan: plan, Ask: ask})
	if err == nil {
		err = s.verify(j.with(args...))
	}
	if err != nil {
		return wrapper{}, err
	}
	row := Row{Name: peer.Name, Enforces: peer.Enforces, Program: peer.Program}
	if version := regexp.MustCompile(`\d+\.\d+[\w.+-]*`).FindString(ask("--version")); version != "" {
		row.Program += " " + version
	}
	if isScript(program) {
		row.Program += ", a script"
	}
	return wrapper{arm{Row: row, against: "jail"}, j.with(args...)}, nil
}

// verify checks that a sandbox runs a command, and confines it: of two marks, the one
// in the workspace must appear, and the one outside must not.
func (s *site) verify(sandbox job) error {
	inside, outside := s.workspace+"/mark", s.root+"/mark"
	script := fmt.Sprintf("echo >%s; (echo >%s); exit 0", text.Quote(inside), text.Quote(outside))
	_, err := s.run(sandbox.with("/bin/sh", "-c", script))
	ran, escaped := os.Remove(inside) == nil, os.Remove(outside) == nil
	switch {
	case err != nil:
		return err
	case !ran:
		return errors.New("it exited 0, but the command left no mark in the workspace")
	case escaped:
		return errors.New("it let the command write outside the workspace")
	}
	return nil
}

func isScript(program string) bool {
	file, err := os.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2))
	return strings.HasPrefix(string(start), "#!")
}
