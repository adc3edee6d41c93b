package jail

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/mounts"
)

// systemPaths are shown read-only to every command, where they exist.
var systemPaths = []string{
	"/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
	"/nix/store", "/run/current-system", "/gnu/store", "/var/lib/alternatives", "/var/cache/fontconfig",
	"/etc/resolv.conf", "/etc/localtime", "/etc/hosts", // each may be a link to elsewhere
	// Runtimes size their thread pools and heaps by these.
	"/sys/devices/system", "/sys/kernel/mm", "/sys/fs/cgroup",
}

// secretFolders are where the system keeps files for root alone.
var secretFolders = []string{"/etc", "/usr/local/etc"}

var systemDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

var systemLinks = []paths.Link{
	{Path: "/dev/fd", Target: "/proc/self/fd"},
	{Path: "/dev/stdin", Target: "/proc/self/fd/0"},
	{Path: "/dev/stdout", Target: "/proc/self/fd/1"},
	{Path: "/dev/stderr", Target: "/proc/self/fd/2"},
	{Path: "/dev/ptmx", Target: "pts/ptmx"},
	{Path: "/var/run", Target: "../run"},
}

var privateFolders = []string{"/tmp", "/var/tmp", "/run", "/dev/shm"}

// showSystem lays out what every sandbox has.
func (p *Plan) showSystem() {
	private := mounts.Origin{Why: "private, and gone after the run"}
	for _, path := range privateFolders {
		p.tree.Put(mounts.Mount{Kind: mounts.Private, Path: path, Dir: true, Origin: private})
	}
	for _, path := range systemPaths {
		if found := p.resolver.Resolve(path); found.Exists() && !p.steered(found) {
			p.show(found, mounts.Mount{Origin: mounts.Origin{Why: "part of the system"}})
		}
	}
	for _, path := range systemDevices {
		p.tree.Put(mounts.Mount{Path: path, Device: true, Optional: true, Origin: mounts.Origin{Why: "a harmless device"}})
	}
	for _, link := range systemLinks {
		p.tree.Put(mounts.Mount{Kind: mounts.Link, Path: link.Path, Source: link.Target})
	}
	p.tree.Put(mounts.Mount{Kind: mounts.Proc, Path: "/proc", Dir: true, Origin: mounts.Origin{Why: "the sandbox's own processes"}})
	p.tree.Put(mounts.Mount{Kind: mounts.Ptys, Path: "/dev/pts", Dir: true, Origin: mounts.Origin{Why: "the sandbox's own terminals"}})

	for i, home := range p.homes {
		// System accounts have homes such as /usr/sbin, which must stay as they are.
		if around := p.tree.At(home); around == nil || around.Kind == mounts.Private || i == 0 && p.resolver.Resolve(home).IsDir() && around.Path != home {
			p.tree.Put(mounts.Mount{Kind: mounts.Private, Path: home, Dir: true, Origin: mounts.Origin{Why: "a private home, gone after the run"}})
		}
	}
	p.addLinks(p.resolver.Resolve(p.home))
	if !p.showsWorkspace() {
		p.tree.Put(mounts.Mount{Kind: mounts.Private, Path: scratchFolder, Dir: true, Origin: private})
	}
	p.showAccount()
}

// showAccount adds the caller to /etc/passwd where a directory service, which the
// sandbox cannot reach, knows them instead.
func (p *Plan) showAccount() {
	name := p.caller.get("USER")
	if os.Geteuid() == 0 || name == "" || strings.ContainsAny(name+p.home, ":\n") {
		return
	}
	file := p.resolver.Resolve("/etc/passwd")
	passwd, err := paths.ReadSmall(file.Path)
	if err != nil {
		return
	}
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && (fields[0] == name || fields[2] == fmt.Sprint(os.Geteuid())) {
			return
		}
	}
	entry := fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, os.Geteuid(), os.Getegid(), p.home)
	p.tree.Put(mounts.Mount{Kind: mounts.Generated, Path: file.Path, Content: entry + string(passwd), Origin: mounts.Origin{Why: "the system's accounts, and yours"}})
}

// findSecrets finds what a caller who owns the system could read in it without any
// capability, and others cannot.
func (p *Plan) findSecrets() (found []*mounts.Mount) {
	if !mounts.OwnsSystem() {
		return nil
	}
	for _, dir := range secretFolders {
		if m := p.tree.Get(dir); m == nil || m.Detached == nil {
			found = append(found, mounts.Secrets(dir)...)
		}
	}
	return slices.DeleteFunc(found, func(m *mounts.Mount) bool {
		return !p.tree.At(m.Path).ShowsHost() || p.namesSecret(m.Path)
	})
}

// namesSecret reports whether the policy asks for a secret of the system, or for
// something in it, by name.
func (p *Plan) namesSecret(path string) bool {
	return len(namedWithin(p.named, path)) > 0 || overlaps(path, p.unhidden) ||
		slices.ContainsFunc(p.named, func(named string) bool {
			return paths.Within(path, named) && paths.WithinAny(named, secretFolders) && !slices.Contains(secretFolders, named)
		})
}

// showTerminal binds the terminal that the command inherits at /dev/console,
// where ttyname finds it.
func (p *Plan) showTerminal(stdio []int) {
	for _, fd := range stdio {
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil {
			continue
		}
		var open, named unix.Stat_t
		path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		if unix.Fstat(fd, &open) == nil && unix.Lstat(path, &named) == nil && open.Dev == named.Dev && open.Ino == named.Ino && !strings.HasSuffix(path, "ptmx") {
			p.tree.Put(mounts.Mount{Path: "/dev/console", Source: path, Device: true, Optional: true})
			return
		}
	}
}
