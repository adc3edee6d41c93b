package devenv

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/plan"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/homefiles"
	"github.com/jail/jail/internal/index"
	"github.com/jail/jail/internal/protect"
)

// Links are looked for down to linkDepth in each known directory, and in maxHomeDirs in all.
const linkDepth, maxHomeDirs = 3, 2048

// A homeScan finds the user's credentials and settings, with one listing for each
// directory that has any.
type homeScan struct {
	draft  *plan.Draft
	listed map[string]*listing
	// budget is how many more directories may be searched for links.
	budget int
	// hardLinked lists the files that have a second name.
	hardLinked []string
	// guarded lists the settings, and the links in them.
	guarded []string
}

// A listing has the type of each name in a directory.
type listing struct {
	path  string
	types map[string]uint8
	// open says that the sandbox shows the directory, or has one made in it.
	open bool
}

// A treatment is what becomes of the credentials, or of the settings.
type treatment struct {
	// cover hides or protects a path.
	cover func(path string)
	// noteIfWorkspace tells of one that is or holds the workspace, which no cover can help.
	noteIfWorkspace func(path string)
	// unsearched names the directories whose links are left alone.
	unsearched []string
	// inSystem, if set, reports whether to follow a link to this file or folder of the system.
	inSystem func(paths.Resolved) bool
}

// FindHome tells the planner of the user's credentials and settings: in the homes, where
// variables move them, and where links in them lead, as into a dotfiles repository.
// It returns the settings, those that variables moved, the files that have hard links, and by
// guarantee what it cannot rule out.
func FindHome(d *plan.Draft, caller plan.Caller) (guarded, moved, hardLinked []string, gaps map[string][]spec.Reason) {
	gaps = map[string][]spec.Reason{}
	h := homeScan{draft: d, listed: map[string]*listing{}, budget: maxHomeDirs}
	// Whoever starts in such a folder means to work on it, but must know what it is.
	noteIfWorkspace := func(guarantee string, cause spec.Cause, path string) {
		s, real := d.Spec(), d.Resolve(path).Path
		if paths.Within(s.Workspace, real) && !paths.AnyUnder(s.Homes, real) && len(gaps[guarantee]) == 0 {
			gaps[guarantee] = []spec.Reason{{Cause: cause, Subject: filepath.Clean(path)}}
		}
	}
	credentials := treatment{
		cover:           h.withhold,
		noteIfWorkspace: func(path string) { noteIfWorkspace("read", event.WorkspaceIsCredentials, path) },
		unsearched:      []string{"plugins"}, // programs, which a project may build
		inSystem:        h.mayBeUsersCredential,
	}
	maybeCredentials := treatment{cover: h.withholdIfCredential, noteIfWorkspace: func(string) {}}
	settings := treatment{cover: h.guard, noteIfWorkspace: func(path string) {
		if d.Spec().Policy.Access == spec.AccessWrite {
			noteIfWorkspace("protect", event.WorkspaceIsSettings, path)
		}
	}}
	for _, home := range d.Spec().Homes {
		for _, name := range homefiles.Credentials {
			h.find(home, name, credentials)
		}
		for _, name := range homefiles.SometimesCredentials {
			h.find(home, name, maybeCredentials)
		}
		for _, name := range homefiles.Settings {
			h.find(home, name, settings)
		}
	}
	for _, mover := range movers {
		for _, place := range h.placesIn(caller, mover.variable, mover.from) {
			each := func(list []string, visit func(path string)) {
				for _, name := range paths.Under(list, mover.from) {
					visit(place + name[len(mover.from):])
				}
			}
			each(homefiles.Credentials, func(path string) {
				credentials.noteIfWorkspace(path)
				if h.standsApart(path) {
					h.findAt(path, credentials)
				}
			})
			each(homefiles.SometimesCredentials, h.withholdIfCredential)
			each(homefiles.Settings, func(path string) {
				settings.noteIfWorkspace(path)
				if h.standsApart(path) {
					moved = append(moved, path)
				}
			})
		}
	}
	for _, path := range moved {
		h.findAt(path, settings)
	}
	for _, guarantee := range []string{"read", "protect"} {
		if h.budget < 0 {
			gaps[guarantee] = append(gaps[guarantee], spec.Reason{Cause: event.HomeNotSearched})
		}
	}
	return h.guarded, moved, h.hardLinked, gaps
}

func (h *homeScan) withhold(path string) {
	h.draft.Withhold(path, spec.Credentials)
	h.keepTurns(path)
	protect.KeepStagedWay(h.draft, path)
}

func (h *homeScan) guard(path string) {
	h.draft.Guard(path)
	h.guarded = append(h.guarded, path)
	h.keepTurns(path)
}

// keepTurns keeps a link with a ".." in it from being led elsewhere.
func (h *homeScan) keepTurns(path string) {
	protect.PinTurns(h.draft, path)
	for _, turn := range protect.ForTurns(paths.Disk, path, h.draft.Resolve(path)) {
		h.draft.Guard(turn)
	}
}

// mayBeUsersCredential tells what a user keeps in /opt from the system's files and the programs
// that commands need.
func (h *homeScan) mayBeUsersCredential(found paths.Resolved) bool {
	isProgram := found.Is(unix.S_IFREG) && found.Mode&0o111 != 0
	isInstallation := paths.Exists(found.Path + "/bin")
	if isProgram || isInstallation || !found.Exists() {
		return false
	}
	return paths.Within(paths.Parent(found.Path), h.draft.Resolve("/opt").Path)
}

// withholdIfCredential cannot ask whether the file is shown, as a toolchain may yet bring it in.
func (h *homeScan) withholdIfCredential(path string) {
	if holdsCredential(path) {
		h.withhold(path)
	}
}

// placesIn returns the paths in a variable, but for the usual one. A value that is not
// absolute counts only if there is such a file, since it may be no path at all.
func (h *homeScan) placesIn(caller plan.Caller, variable, usual string) (places []string) {
	s := h.draft.Spec()
	for _, value := range filepath.SplitList(caller.Environ.Get(variable)) {
		place := paths.From(caller.Dir, value)
		if strings.HasPrefix(value, "~/") {
			place = s.Absolute(value)
		}
		isPath := filepath.IsAbs(value) || h.draft.Resolve(place).Exists()
		if value != "" && isPath && place != s.Home+"/"+usual {
			places = append(places, place)
		}
	}
	return places
}

// standsApart rules out a device, and a folder that is or holds a home or the project.
func (h *homeScan) standsApart(path string) bool {
	s, found := h.draft.Spec(), h.draft.Resolve(path)
	return !found.IsDevice() && !paths.AnyUnder(s.Homes, found.Path) && !paths.Within(s.Project, found.Path)
}

// find treats a path below a home, unless it is missing and no command can make it.
func (h *homeScan) find(home, name string, t treatment) {
	for dir, rest := h.list(home), name; ; {
		part, below, nested := strings.Cut(rest, "/")
		kind, exists := dir.types[part]
		if !exists && !dir.open {
			return
		}
		if kind != unix.DT_DIR || !nested {
			h.findAt(home+"/"+name, t)
			return
		}
		dir, rest = h.list(dir.path+"/"+part), below
	}
}

func (h *homeScan) list(dir string) *listing {
	if h.listed[dir] == nil {
		s, entries := h.draft.Spec(), listAll(dir)
		l := &listing{dir, make(map[string]uint8, len(entries)), s.Mounts.At(dir).ShowsHost() || paths.AnyUnder(s.Create, dir)}
		for _, entry := range entries {
			l.types[entry.Name] = entry.Type
		}
		h.listed[dir] = l
	}
	return h.listed[dir]
}

// findAt treats a path, and the links in it.
func (h *homeScan) findAt(path string, t treatment) {
	t.cover(path)
	t.noteIfWorkspace(path)
	found := h.draft.Resolve(path)
	if !found.Exists() || homefiles.IsApplicationData(path) {
		return
	}
	h.hardLinked = append(h.hardLinked, index.HardLinkedAt(found.Path, h.draft.Spec().Host.UID)...)
	if found.IsDir() {
		h.findLinks(found.Path, linkDepth, t)
	}
}

func (h *homeScan) findLinks(dir string, depth int, t treatment) {
	if depth == 0 {
		return
	}
	h.budget--
	if h.budget < 0 {
		return
	}
	for _, entry := range listAll(dir) {
		path, below := dir+"/"+entry.Name, depth-1
		if slices.Contains(downloads, entry.Name) {
			below = min(below, 1)
		} else if slices.Contains(t.unsearched, entry.Name) {
			below = 0
		}
		switch entry.Type {
		case unix.DT_DIR:
			h.findLinks(path, below, t)
		case unix.DT_LNK:
			h.followLink(path, below, t)
		}
	}
}

// followLink treats what a link leads to, even if that is missing, as a command could make it.
// It leaves out devices, sockets and most of the system.
func (h *homeScan) followLink(link string, depth int, t treatment) {
	found := h.draft.Resolve(link)
	isOrdinary := !found.Exists() || found.IsDir() || found.Is(unix.S_IFREG)
	if !isOrdinary {
		return
	}
	t.noteIfWorkspace(link)
	inSystem := h.draft.Spec().Mounts.At(found.Path).Cause == spec.System
	followsThere := inSystem && t.inSystem != nil && t.inSystem(found)
	isLeftOut := inSystem && !followsThere
	if isLeftOut || !h.standsApart(link) {
		return
	}
	t.cover(link)
	if found.IsDir() {
		h.findLinks(found.Path, depth, t)
	}
}

// downloads are the directories that a tool fills with many packages. A user's own is a link at the top.
var downloads = []string{".git", "node_modules", "plugged", "elpa", "eln-cache"}
