package doctor

import (
	"fmt"
	"os"
	"strings"

	"github.com/jail/jail/internal/container"
	"github.com/jail/jail/internal/core/paths"
)

// A cgroupHost is what decides how a user can get a cgroup.
type cgroupHost struct {
	uid                                  int
	inJail, inContainer, systemd, v1, v2 bool
}

func thisCgroupHost() cgroupHost {
	_, inContainer := container.Current()
	return cgroupHost{
		uid: os.Geteuid(), inJail: os.Getenv("JAIL") != "", inContainer: inContainer, systemd: paths.Exists("/run/systemd/system"),
		v1: paths.Exists("/sys/fs/cgroup/memory/tasks"), v2: paths.Exists("/sys/fs/cgroup/cgroup.controllers"),
	}
}

// fix says how to get a cgroup on a host that gave none. Each line after the first is a command.
func (h cgroupHost) fix() string {
	switch {
	case h.inJail:
		return "give the limits to the outer jail, as in:\njail run --memory 2G --cpus 2 --pids 1024 -- make test"
	case h.systemd && !h.v2:
		return "add systemd.unified_cgroup_hierarchy=1 to the kernel's command line, and reboot"
	case h.systemd:
		return fmt.Sprintf("in a service, set Delegate=yes; elsewhere, start your user's systemd:\nsudo loginctl enable-linger %d", h.uid)
	case h.inContainer:
		return "limit the whole container instead. On its host, with its name or ID, and podman in place of docker if need be:\n" +
			"docker update --memory 2g --memory-swap 2g --cpus 2 --pids-limit 1024 CONTAINER"
	case h.v1:
		return "add cgroup_no_v1=all to the kernel's command line, reboot, and run jail doctor again"
	}
	dir := fmt.Sprintf("/sys/fs/cgroup/jail-%d", h.uid)
	lines := []string{"make a cgroup of your own, and move this shell into it:"}
	if !h.v2 {
		lines = append(lines, "sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup")
	}
	delegate := fmt.Sprintf("sudo chown -R %d %s", h.uid, dir)
	if h.uid == 0 { // root owns every cgroup, so it takes a mark
		delegate = "sudo setfattr -n user.delegate -v 1 " + dir
	}
	fix := strings.Join(append(lines,
		"echo +cpu +memory +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control",
		"sudo mkdir -p "+dir,
		delegate,
		"echo $$ | sudo tee "+dir+"/cgroup.procs",
	), "\n")
	if h.uid == 0 {
		return strings.ReplaceAll(fix, "sudo ", "")
	}
	return fix
}
