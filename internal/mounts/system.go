package mounts

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
)

// OwnsSystem reports whether the caller is the owner of the system's files. Such
// a command needs no capability to read their secrets or change their modes.
func OwnsSystem() bool {
	var stat unix.Stat_t
	return os.Geteuid() == 0 || unix.Stat("/proc/version", &stat) == nil && int(stat.Uid) == os.Geteuid()
}

// proc mounts a /proc in which only the processes' own folders are writable.
func (b *builder) proc(target string) {
	b.For(ActionProc, "")
	b.mountNew("proc", target, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	// A bind takes on the flags of its source, which saves a call for each.
	b.For("seal", "/proc")
	b.setAttributes(spawn.Cwd, target, 0, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	seal := func(source, name string) {
		b.Try(func() {
			b.Call(unix.SYS_MOUNT, b.String(source), b.String(target+"/"+name), spawn.N(0), spawn.N(unix.MS_BIND), spawn.N(0))
		}, unix.ENOENT)
	}
	seal(emptyFile, "keys") // it lists the caller's keyrings
	seal(target+"/sys", "sys")
	if OwnsSystem() {
		// A chmod of any system-wide file would reach every /proc on the host.
		for _, entry := range systemWide() {
			switch {
			case entry.Name == "sys" || entry.Name == "keys":
			case entry.Type == unix.DT_REG && secret("/proc/"+entry.Name, entry.Type):
				seal(unreadableFile, entry.Name)
			default:
				seal(target+"/"+entry.Name, entry.Name)
			}
		}
	}
	b.setAttributes(spawn.Cwd, target, 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
}

// systemWide lists the entries of /proc that belong to no process. The kernel
// lists those first.
func systemWide() (found []paths.Entry) {
	for limit := 96; ; limit *= 2 {
		entries, complete := paths.List("/proc", limit)
		found = found[:0]
		for _, entry := range entries {
			if entry.Name == "self" {
				return found
			}
			if entry.Type != unix.DT_LNK && (entry.Name[0] < '0' || entry.Name[0] > '9') {
				found = append(found, entry)
			}
		}
		if complete || len(entries) == 0 {
			return found
		}
	}
}

// AsStranger returns a read-only copy of the mounts at dir in which the caller owns
// nothing, so that the kernel applies the permissions for other users. That takes
// the host's root, and file systems that support id mapping; else it returns nil.
func AsStranger(dir string) *os.File {
	tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.O_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return nil
	}
	owners, err := spawn.UserNamespace("65534 65534 1")
	if err == nil {
		err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{
			Attr_set: unix.MOUNT_ATTR_IDMAP | attributes(&Mount{}), Userns_fd: uint64(owners), Propagation: unix.MS_PRIVATE,
		})
		unix.Close(owners)
	}
	if err != nil {
		unix.Close(tree)
		return nil
	}
	return os.NewFile(uintptr(tree), dir)
}

// Secrets returns covers for all below dir that other users may not read.
func Secrets(dir string) (found []*Mount) {
	const limit = 1 << 16
	entries, _ := paths.List(dir, limit)
	for _, entry := range entries {
		path := dir + "/" + entry.Name
		switch {
		case entry.Type == unix.DT_LNK:
		case secret(path, entry.Type):
			found = append(found, &Mount{
				Kind: Unreadable, Path: path, Dir: entry.Type == unix.DT_DIR, Cover: true,
				Origin: Origin{Why: "only root may read it"},
			})
		case entry.Type == unix.DT_DIR:
			found = append(found, Secrets(path)...)
		}
	}
	return found
}

func secret(path string, fileType uint8) bool {
	var stat unix.Stat_t
	needed := uint32(unix.S_IROTH)
	if fileType == unix.DT_DIR {
		needed |= unix.S_IXOTH
	}
	return unix.Lstat(path, &stat) == nil && stat.Mode&needed != needed
}
