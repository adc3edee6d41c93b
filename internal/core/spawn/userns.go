package spawn

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// UserNamespace returns a descriptor of a new user namespace that has no process.
// Only root can give it a mapping, which is a line of uid_map and gid_map.
func UserNamespace(mapping string) (int, error) {
	// The child ends at once. Until it is reaped, /proc still leads to its namespace.
	var stack [stackSize]byte
	pid, err := cloneBlocked(unix.CLONE_NEWUSER|unix.CLONE_VM|unix.CLONE_VFORK|unix.CLONE_FILES, &stack, nothing, nil)
	if err != nil {
		return -1, err
	}
	defer reap(pid)
	for _, name := range []string{"uid_map", "gid_map"} {
		fd, err := unix.Open(fmt.Sprintf("/proc/%d/%s", pid, name), unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			_, err = unix.Write(fd, []byte(mapping))
			unix.Close(fd)
		}
		if err != nil {
			return -1, os.NewSyscallError(name, err)
		}
	}
	return unix.Open(fmt.Sprintf("/proc/%d/ns/user", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

//go:nosplit
//go:norace
func nothing(uintptr) {}
