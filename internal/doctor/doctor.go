// Package doctor finds out what a host offers, and puts each guarantee to the test
// there. Its attempts aim only at fixtures that it makes.
package doctor

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/jail"
)

// reportVersion is the version of a Report's JSON form. Added fields do not change it.
const reportVersion = 1

// A Report is what jail doctor --json prints.
type Report struct {
	Version int `json:"version"`
	// OK says that no trial failed. A guarantee that is lost is not claimed.
	OK     bool      `json:"ok"`
	Kernel string    `json:"kernel"`
	Host   jail.Host `json:"host"`
	// Guarantees are those of the default profile, with every limit set that the
	// host can keep.
	Guarantees map[string]jail.Guarantee `json:"guarantees"`
	// Limits says what would enforce each limit.
	Limits map[string]Limit `json:"limits"`
	Trials []Trial          `json:"trials"`
}

// A Limit is a jail.Limit without a value.
type Limit struct {
	State jail.State `json:"state"`
	By    string     `json:"by"`
}

// Examine runs the trials. player is a command line, starting with an absolute
// path, that passes any further arguments to Play.
func Examine(player ...string) (*Report, error) {
	f, err := newFixture(player)
	if err != nil {
		return nil, fmt.Errorf("cannot make the fixtures for the trials: %w\nset TMPDIR to a folder that you can write", err)
	}
	defer f.remove()
	r := &Report{Version: reportVersion, Kernel: kernel(), Host: jail.Probe()}
	e := examiner{player, f}
	if err := e.tryGuarantees(r); err != nil {
		return nil, err
	}
	if err := e.tryLimits(r); err != nil {
		return nil, err
	}
	r.OK = !slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Outcome == Failed })
	return r, nil
}

func kernel() string {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return "Linux " + unix.ByteSliceToString(name.Release[:]) + " " + runtime.GOARCH
}
