package mounts

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
)

// The actions of steps whose failure a caller may want to explain.
const (
	ActionRoot    = "make the sandbox's root"
	ActionProc    = "mount a fresh /proc"
	ActionOpen    = "open"
	ActionOverlay = "mount an overlay on"
)

// Own is the read-only folder for jail's own files inside.
const Own = "/" + covers

// What covers hidden paths is kept there, since a cover may be needed again while
// the command runs.
const (
	covers           = ".jail"
	emptyFile        = covers + "/empty"
	emptyFolder      = covers + "/empty.d"
	unreadableFile   = covers + "/unreadable"
	unreadableFolder = covers + "/unreadable.d"
)

// An overlay's options name its layers by descriptor, because a colon or comma
// in a path would split it.
const (
	privateFD    = spawn.FirstFixedFD
	firstLayerFD = spawn.FirstFixedFD + 1
)

const stepsPerMount = 6 // about

// A builder writes the steps for a Tree. While they run, the new root lies on top
// of the old one and is the working folder: absolute paths are the host's, and
// relative ones the sandbox's.
type builder struct {
	*spawn.Program
	tree *Tree
	// early lists what Start mounted, and made the mount points there are.
	early  []*Mount
	made   map[string]bool
	sealed []string
}

// Start adds the steps that make the root and the mounts that ready accepts, so that
// they can run while the rest of the tree is planned. Those mounts may later be
// covered or replaced, but not removed. Calling it is optional.
//
// The steps of Start and Finish need the capabilities of a new user and mount
// namespace.
func (t *Tree) Start(p *spawn.Program, ready func(*Mount) bool) {
	b := &builder{Program: p, tree: t, made: map[string]bool{"/": true, Own: true}}
	t.builder = b
	b.Grow(stepsPerMount * len(t.byPath))
	umask := b.Call(unix.SYS_UMASK, spawn.N(0))
	b.makeRoot()
	for _, m := range t.Sorted() {
		if m.Kind != Private && t.Around(m.Path) == nil && ready(m) {
			b.mount(m)
			b.early = append(b.early, m)
		}
	}
	b.Call(unix.SYS_UMASK, umask)
}

// Finish adds the steps that complete the tree and move into it. takePrivate gets
// the top folder of the private file system, which the command cannot reach.
func (t *Tree) Finish(p *spawn.Program, takePrivate func(*os.File)) {
	if t.builder == nil {
		t.Start(p, func(*Mount) bool { return false })
	}
	b := t.builder
	b.Program = p
	b.Grow(2 * stepsPerMount * (len(t.byPath) - len(b.early)))
	b.Call(unix.SYS_UMASK, spawn.N(0))
	b.Hand(spawn.N(privateFD), takePrivate)
	for _, m := range t.Sorted() {
		if slices.Contains(b.early, m) {
			continue
		}
		b.mount(m)
		// What this one covers has to be mounted again.
		covered := func(path string) bool { return path != m.Path && paths.Within(path, m.Path) }
		if count := len(b.early); m.Kind != Link {
			if b.early = slices.DeleteFunc(b.early, func(e *Mount) bool { return covered(e.Path) }); len(b.early) < count {
				maps.DeleteFunc(b.made, func(path string, _ bool) bool { return covered(path) })
			}
		}
	}
	b.For(ActionRoot, "")
	for _, path := range append(b.sealed, ".") {
		b.setAttributes(spawn.Cwd, path, 0, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	b.Close(spawn.N(privateFD))
	here := b.String(".")
	b.Call(unix.SYS_PIVOT_ROOT, here, here)
	b.Call(unix.SYS_UMOUNT2, here, spawn.N(unix.MNT_DETACH))
}

func (b *builder) makeRoot() {
	b.For(ActionRoot, "")
	// Were it to follow the host, a new mount would arrive writable.
	b.Call(unix.SYS_MOUNT, spawn.N(0), b.String("/"), spawn.N(0), spawn.N(unix.MS_REC|unix.MS_PRIVATE), spawn.N(0))
	context := b.Call(unix.SYS_FSOPEN, b.String("tmpfs"), spawn.N(unix.FSOPEN_CLOEXEC))
	b.Call(unix.SYS_FSCONFIG, context, spawn.N(unix.FSCONFIG_SET_STRING), b.String("mode"), b.String("755"), spawn.N(0))
	b.Call(unix.SYS_FSCONFIG, context, spawn.N(unix.FSCONFIG_CMD_CREATE), spawn.N(0), spawn.N(0), spawn.N(0))
	root := b.Call(unix.SYS_FSMOUNT, context, spawn.N(unix.FSMOUNT_CLOEXEC), spawn.N(unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV))
	b.Close(context)
	b.Call(unix.SYS_FCHDIR, root)
	b.attach(root, "/")

	b.mkdir(spawn.Cwd, covers, 0o711)
	b.mkdir(spawn.Cwd, emptyFolder, 0o555)
	b.mkdir(spawn.Cwd, unreadableFolder, 0)
	b.mkfile(emptyFile, 0o444)
	b.mkfile(unreadableFile, 0)

	// One file system backs every private folder, so one size bounds them all.
	// It sits at /tmp, where the sandbox's own /tmp comes to cover it.
	options := "mode=700"
	if size := b.tree.TempSize; size > 0 {
		const bytesPerInode = 1024 // about what the kernel spends on one
		options += ",size=" + strconv.FormatInt(size, 10) + ",nr_inodes=" + strconv.FormatInt(size/bytesPerInode+1024, 10)
	}
	b.mountPoint(&Mount{Path: "/tmp", Dir: true})
	b.mountNew("tmpfs", "tmp", unix.MS_NOSUID|unix.MS_NODEV, options)
	b.openAs("tmp", privateFD)
}

func (b *builder) mount(m *Mount) {
	b.For("mount", m.Path)
	inside := m.Path[1:]
	ours := b.tree.Around(m.Path).holdsMountPoints()
	switch {
	case m.Kind == Link && ours:
		b.mountPoint(&Mount{Path: parent(m.Path), Dir: true})
		b.Try(func() { b.Call(unix.SYS_SYMLINKAT, b.String(m.Source), spawn.Cwd, b.String(inside)) }, unix.EEXIST)
		return
	case m.Kind == Generated && ours && !b.tree.Around(m.Path).shared():
		b.mountPoint(&Mount{Path: parent(m.Path), Dir: true})
		b.WriteFile(spawn.Cwd, inside, m.Content, unix.O_CREAT|unix.O_EXCL, 0o644)
		return
	case ours:
		b.mountPoint(m)
	}
	b.made[m.Path] = true
	switch m.Kind {
	case Bind:
		if m.Detached != nil {
			b.Call(unix.SYS_MOVE_MOUNT, b.File(int(m.Detached.Fd())), b.String(""), spawn.Cwd, b.String(inside), spawn.N(unix.MOVE_MOUNT_F_EMPTY_PATH))
			return
		}
		b.pin(m)
		b.bind(m.HostPath(), inside, attributes(m), m.Optional)
	case Overlay:
		b.overlay(m)
	case Private:
		b.private(m)
	case Skeleton:
		b.mountNew("tmpfs", inside, unix.MS_NOSUID|unix.MS_NODEV, "mode=755")
		b.sealed = append(b.sealed, inside)
	case Empty, Unreadable:
		b.cover(coverFor(m), inside)
	case Generated:
		source := covers + "/" + backing(m)
		b.WriteFile(spawn.Cwd, source, m.Content, unix.O_CREAT, 0o444)
		b.cover(source, inside)
	case Proc:
		b.proc(inside)
	case Ptys:
		b.mountNew("devpts", inside, unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620")
	}
}

func attributes(m *Mount) uint64 {
	set := uint64(unix.MOUNT_ATTR_NOSUID)
	if !m.Writable {
		set |= unix.MOUNT_ATTR_RDONLY
	}
	if !m.Device {
		set |= unix.MOUNT_ATTR_NODEV
	}
	return set
}

func coverFor(m *Mount) string {
	source := emptyFile
	if m.Kind == Unreadable {
		source = unreadableFile
	}
	if m.Dir {
		source += ".d"
	}
	return source
}

// bind shows source at target. Source held no links when it was planned, so one
// that has appeared since, perhaps from another sandbox, is an error.
func (b *builder) bind(source, target string, set uint64, optional bool) {
	steps := func() {
		b.For(ActionOpen, source)
		fd := b.open(source)
		b.For("mount", source)
		b.clone(fd, "", target, set)
		b.Close(fd)
	}
	if optional {
		b.Try(steps, unix.ENOENT)
	} else {
		steps()
	}
}

// cover lays source over target, unless the host has just removed that.
func (b *builder) cover(source, target string) {
	b.Try(func() {
		b.Close(b.Call(unix.SYS_OPENAT, spawn.Cwd, b.String(target), spawn.N(unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC)))
		b.clone(spawn.Cwd, source, target, unix.MOUNT_ATTR_RDONLY)
	}, unix.ENOENT)
}

// pin makes mount points of a Bind's Pins, which the kernel then refuses to rename
// or remove by any path. They are made in a copy of the Bind that the real one
// covers, so no mount boundary appears that would fail renames across it.
func (b *builder) pin(m *Mount) {
	if len(m.Pins) == 0 {
		return
	}
	b.bind(m.HostPath(), m.Path[1:], 0, false)
	// Deepest first, as each pin hides what is below it.
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(m.Pins))) {
		b.For("pin", path)
		b.cover(coverFor(&Mount{Dir: m.Pins[path]}), path[1:])
	}
}

func (b *builder) private(m *Mount) {
	mode, set := uint32(0o1777), uint64(0)
	if !slices.Contains([]string{"/tmp", "/var/tmp", "/dev/shm"}, m.Path) {
		mode = 0o755
	}
	if b.tree.NoExec {
		set = unix.MOUNT_ATTR_NOEXEC
	}
	b.mkdir(spawn.N(privateFD), backing(m), mode)
	b.clone(spawn.N(privateFD), backing(m), m.Path[1:], set)
}

func (b *builder) overlay(m *Mount) {
	fd := firstLayerFD
	layer := func(path string) string {
		b.For(ActionOpen, path)
		b.openAs(path, fd)
		fd++
		return "/proc/self/fd/" + strconv.Itoa(fd-1)
	}
	var lower []string
	for _, path := range m.Lower {
		lower = append(lower, layer(path))
	}
	upper := "/proc/self/fd/" + strconv.Itoa(privateFD) + "/" + backing(m)
	work := upper + ".work"
	if m.Upper != "" {
		upper, work = layer(m.Upper), layer(m.Work)
	} else {
		b.mkdir(spawn.N(privateFD), backing(m), 0o755)
		b.mkdir(spawn.N(privateFD), backing(m)+".work", 0o700)
	}
	// Without volatile, unmounting would sync the whole disk.
	options := "userxattr,volatile,lowerdir=" + strings.Join(lower, ":") + ",upperdir=" + upper + ",workdir=" + work
	b.For(ActionOverlay, m.Path)
	mount := func() { b.mountNew("overlay", m.Path[1:], unix.MS_NOSUID|unix.MS_NODEV, options) }
	if m.Optional {
		b.Else(mount, func() { b.clone(spawn.N(firstLayerFD+len(lower)-1), "", m.Path[1:], attributes(&Mount{})) })
	} else {
		mount()
	}
	b.Call(unix.SYS_CLOSE_RANGE, spawn.N(firstLayerFD), spawn.N(fd-1), spawn.N(0))
}

// mountPoint makes a mount's path, and the folders that lead to it.
func (b *builder) mountPoint(m *Mount) {
	if b.made[m.Path] {
		return
	}
	if dir := parent(m.Path); b.tree.At(dir) == nil || b.tree.At(dir).Path != dir {
		b.mountPoint(&Mount{Path: dir, Dir: true})
	}
	b.made[m.Path] = true
	create := func() {
		if m.Dir {
			b.mkdir(spawn.Cwd, m.Path[1:], 0o755)
		} else {
			b.mkfile(m.Path[1:], 0o644)
		}
	}
	if around := b.tree.Around(m.Path); !around.shared() {
		create()
		return
	}
	// A link that an earlier run left would lead the next steps to the host.
	b.Try(create, unix.EEXIST)
	b.Close(b.open(m.Path[1:]))
}
