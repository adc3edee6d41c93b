package jail

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/landlock"
	"github.com/jail/jail/internal/layers"
	"github.com/jail/jail/internal/mounts"
	"github.com/jail/jail/internal/text"
)

// A Host says what this machine offers a sandbox.
type Host struct {
	// UserNamespaces says that the caller can make namespaces and mount in them.
	UserNamespaces bool `json:"user_namespaces"`
	// FreshProc says that a /proc of the sandbox's own can be mounted there.
	FreshProc bool `json:"fresh_proc"`
	// Landlock is the kernel's Landlock ABI, or zero.
	Landlock int `json:"landlock"`
	// Seccomp says that system calls can be filtered, and SeccompListener that jail
	// can also learn which were refused.
	Seccomp         bool `json:"seccomp"`
	SeccompListener bool `json:"seccomp_listener"`
	// Problems says why something is missing.
	Problems []Problem `json:"problems"`
}

// A Problem is something that a host lacks.
type Problem struct {
	// Feature is the JSON name of the Host's field.
	Feature string `json:"feature"`
	Cause   string `json:"cause"`
	// Fix may take several lines.
	Fix string `json:"fix"`
}

// Probe finds out what this host offers by trying it, once for each process.
func Probe() Host {
	host := probed()
	host.Problems = append([]Problem{}, host.Problems...)
	return host
}

var probed = sync.OnceValue(func() Host {
	host := assumedHost()
	problem := func(feature, cause, fix string) { host.Problems = append(host.Problems, Problem{feature, cause, fix}) }
	var step *spawn.StepError
	switch err := tryNamespaces(); {
	case errors.As(err, &step) && step.Action == mounts.ActionProc:
		host.FreshProc = false
		problem("fresh_proc", "parts of /proc are masked, as in a container, so the kernel refuses a fresh one",
			"start the container with --security-opt systempaths=unconfined (Docker) or --security-opt unmask=ALL (Podman)")
	case err != nil:
		host.UserNamespaces, host.FreshProc = false, false
		why, fix := whyNoNamespaces(err)
		problem("user_namespaces", why, fix)
	}
	if host.SeccompListener = trySeccomp(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER) == nil; !host.SeccompListener {
		if err := trySeccomp(0); err != nil {
			host.Seccomp = false
			problem("seccomp", fmt.Sprintf("the kernel refuses seccomp filters (%v)", cause(err)), "use a kernel with CONFIG_SECCOMP_FILTER")
		}
	}
	if host.Landlock == 0 {
		problem("landlock", "the kernel has no Landlock, or it is switched off", "use Linux 5.19 or later, with landlock in the lsm= boot parameter")
	}
	return host
})

// assumedHost is what a run counts on until a step fails, which spares it the probe.
func assumedHost() Host {
	return Host{UserNamespaces: true, FreshProc: true, Landlock: landlock.ABI(), Seccomp: true, SeccompListener: true}
}

// less returns the host as if it lacked some layers.
func (h Host) less(without layers.Without) Host {
	if without.Namespaces {
		h.UserNamespaces, h.FreshProc = false, false
	}
	if without.Landlock {
		h.Landlock = 0
	}
	if without.Seccomp {
		h.Seccomp, h.SeccompListener = false, false
	}
	return h
}

// usesLandlock is false where Landlock would only get in the way: its first
// version keeps every file from moving to another folder.
func (h Host) usesLandlock() bool {
	return h.Landlock >= landlock.Refer || h.Landlock > 0 && !h.UserNamespaces
}

// advice spells out the problems as indented lines.
func (h Host) advice() string {
	var lines []string
	for _, problem := range h.Problems {
		lines = append(lines, "  cause: "+problem.Cause, "  fix: "+strings.ReplaceAll(problem.Fix, "\n", "\n    "))
	}
	return strings.Join(lines, "\n")
}

func try(namespaces uintptr, p *spawn.Program) error {
	init, err := spawn.New(namespaces)
	if err != nil {
		return err
	}
	defer init.Close()
	if err := init.Queue(p); err != nil {
		return err
	}
	return init.Sync()
}

func tryNamespaces() error {
	var tree mounts.Tree
	tree.Put(mounts.Mount{Kind: mounts.Proc, Path: "/proc", Dir: true})
	p := enterNamespaces(true, false)
	tree.Finish(p, func(file *os.File) { file.Close() })
	return try(namespacesFor(Policy{}), p)
}

func trySeccomp(flags uintptr) error {
	var p spawn.Program
	p.Call(unix.SYS_PRCTL, spawn.N(unix.PR_SET_NO_NEW_PRIVS), spawn.N(1))
	installFilter(&p, []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}, flags)
	return try(0, &p)
}

// whyNoNamespaces names the likeliest cause of a failure to make a sandbox.
func whyNoNamespaces(err error) (why, fix string) {
	is := func(sysctl, value string) bool {
		content, _ := paths.ReadSmall("/proc/sys/" + sysctl)
		return strings.TrimSpace(string(content)) == value
	}
	switch {
	case os.Getenv(insideVariable) != "":
		return "this is already inside jail, which allows no new namespaces", "run the command directly: the outer jail confines it"
	case is("kernel/apparmor_restrict_unprivileged_userns", "1") && os.Geteuid() != 0:
		return "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns=1)", appArmorFix()
	case is("kernel/unprivileged_userns_clone", "0"):
		return "user namespaces are switched off", "sudo sysctl kernel.unprivileged_userns_clone=1"
	case errors.Is(err, unix.ENOSPC) || is("user/max_user_namespaces", "0"):
		return "no more user namespaces may be made (user.max_user_namespaces, or an outer sandbox's limit)",
			"sudo sysctl user.max_user_namespaces=15000, or run jail outside the other sandbox"
	case errors.Is(err, unix.ENOSYS) && !kernelAtLeast(5, 12):
		return "the kernel is too old to build the sandbox's file tree", "use Linux 5.12 or later"
	case paths.Exists("/.dockerenv") || paths.Exists("/run/.containerenv"):
		return fmt.Sprintf("this container forbids user namespaces (%v)", err),
			"start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	}
	return fmt.Sprintf("user namespaces are unavailable (%v)", err), "run jail outside any other sandbox or chroot, on a kernel with CONFIG_USER_NS"
}

func appArmorFix() string {
	binary, err := os.Executable()
	if err != nil || strings.ContainsAny(binary, "\"\\*?[]{}^@\n") {
		binary = "/usr/bin/jail"
	}
	profile := fmt.Sprintf(`abi <abi/4.0>, profile jail "%s" flags=(unconfined) { userns, }`, binary)
	return "let this one program make them:\necho " + text.Quote(profile) + " | sudo tee /etc/apparmor.d/jail\nsudo apparmor_parser -r /etc/apparmor.d/jail"
}

func kernelAtLeast(major, minor int) bool {
	var name unix.Utsname
	var have [2]int
	_ = unix.Uname(&name)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &have[0], &have[1])
	return have[0] > major || have[0] == major && have[1] >= minor
}
