package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/state"
)

// markerHeader is the first line of a marker, with its format's version.
const markerHeader = "jail run marker 1\n"

// A Store is what jail's state folder holds about one workspace.
type Store struct {
	State, Workspace string
}

func (s Store) folder(kind string) (string, error) {
	if s.State == "" {
		return "", errors.New("there is no home folder to keep it in")
	}
	return state.MakeWorkspaceFolder(filepath.Join(s.State, kind), s.Workspace)
}

// Mark notes that a run is under way, until unmark is called. A marker that is
// found unlocked tells of a run that was killed before its sweep.
func (s Store) Mark() (unmark func()) {
	name := filepath.Join(s.State, "runs", strconv.Itoa(os.Getpid())+"-"+strconv.FormatInt(time.Now().UnixNano(), 36))
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	fd, err := unix.Open(name, flags, 0o600)
	if errors.Is(err, unix.ENOENT) && os.MkdirAll(filepath.Dir(name), 0o700) == nil {
		fd, err = unix.Open(name, flags, 0o600)
	}
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(fd, unix.LOCK_EX)
	_, _ = unix.Write(fd, []byte(markerHeader+s.Workspace))
	return func() {
		_ = unix.Unlink(name)
		unix.Close(fd)
	}
}

// Unswept returns those of the protected paths that appeared after the start of
// a run that was killed, and whether there was one. It forgets such runs.
func (s Store) Unswept(protected []string) (found []string, killed bool) {
	const limit = 1024
	markers, _ := paths.List(s.State+"/runs", limit)
	for _, marker := range markers {
		if since, ok := s.claim(s.State + "/runs/" + marker.Name); ok {
			killed = true
			for _, path := range protected {
				if createdAfter(path, since) && !slices.Contains(found, path) {
					found = append(found, path)
				}
			}
		}
	}
	return found, killed
}

// claim removes the marker of a run that is over, unless a run in another
// workspace has yet to read it. For this workspace it returns the run's start.
func (s Store) claim(marker string) (since index.Moment, ours bool) {
	fd, err := unix.Open(marker, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) != nil || unix.Fstat(fd, &stat) != nil {
		return 0, false
	}
	content, _ := paths.ReadSmall(marker)
	workspace, written := strings.CutPrefix(string(content), markerHeader)
	abandoned := stat.Size == 0 && time.Since(time.Unix(stat.Mtim.Unix())) > time.Minute
	if abandoned || written && (workspace == s.Workspace || !paths.Exists(workspace)) {
		ours = unix.Unlink(marker) == nil && workspace == s.Workspace
	}
	return index.Moment(stat.Mtim.Nano()), ours
}
