package limits

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of times in /proc, on every architecture that jail runs on.
const tick = 10 * time.Millisecond

// A process is what /proc/PID/stat says.
type process struct {
	pid, parent int
	state       byte
	threads     int
	// forked says that it has not called exec since it was forked.
	forked bool
	faults int64
	// cpu includes the children that it has waited for.
	cpu time.Duration
	// started is counted from boot.
	started time.Duration
}

func (p process) path(name string) string { return strconv.Itoa(p.pid) + "/" + name }

// parseStat reads /proc/PID/stat. The process chooses its own name, which may
// hold anything, so fields are counted from the last parenthesis.
func parseStat(stat string) (process, bool) {
	const forkNoExec = 0x40
	f := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(f) < 20 {
		return process{}, false
	}
	return process{
		pid:     int(number(stat)),
		state:   f[0][0],
		parent:  int(number(f[1])),
		forked:  number(f[6])&forkNoExec != 0,
		faults:  number(f[7]),
		cpu:     time.Duration(number(f[11])+number(f[12])+number(f[13])+number(f[14])) * tick,
		threads: int(number(f[17])),
		started: time.Duration(number(f[19])) * tick,
	}, true
}

// A procfs lists and signals the processes of a tree.
type procfs struct {
	dir  int
	init int
	// shared says that this is the host's /proc. foreign then remembers the
	// processes outside the tree, so that each is read only once.
	shared  bool
	foreign map[int]bool
}

func openProcfs(tree Tree) *procfs {
	if tree.Proc != nil {
		return &procfs{dir: int(tree.Proc.Fd()), init: 1}
	}
	// Should this fail there is nothing to list, and no /proc for jail either.
	dir, _ := unix.Open("/proc", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return &procfs{dir: dir, init: tree.InitPid, shared: true}
}

func (fs *procfs) close() {
	if fs.shared {
		unix.Close(fs.dir)
	}
}

func (fs *procfs) read(name string) string { return readFile(fs.dir, name) }

// numbers lists the entries of a folder that are numbers.
func (fs *procfs) numbers(folder string) []int {
	fd, err := unix.Openat(fs.dir, folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), folder)
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if name[0] >= '0' && name[0] <= '9' {
			numbers = append(numbers, int(number(name)))
		}
	}
	return numbers
}

// list returns the processes below init, and init.
func (fs *procfs) list() (tree []process, init process) {
	all, foreign := map[int]process{}, map[int]bool{0: true}
	for _, pid := range fs.numbers(".") {
		if fs.foreign[pid] {
			foreign[pid] = true
		} else if p, ok := parseStat(fs.read(strconv.Itoa(pid) + "/stat")); ok {
			all[pid] = p
		}
	}
	inside := map[int]bool{fs.init: true}
	for pid, p := range all {
		if pid != fs.init && (!fs.shared || descends(pid, all, inside, foreign)) {
			tree = append(tree, p)
		}
	}
	if fs.shared {
		fs.foreign = foreign
	}
	return tree, all[fs.init]
}

// descends reports whether a process has an ancestor that is inside, and records
// it as inside or foreign. One whose parent ended during the listing is neither,
// so that the next listing reads it again.
func descends(pid int, all map[int]process, inside, foreign map[int]bool) bool {
	if inside[pid] || foreign[pid] {
		return inside[pid]
	}
	p, listed := all[pid]
	if _, seen := inside[pid]; seen || !listed {
		return false
	}
	inside[pid] = false // reused pids can make a loop
	if descends(p.parent, all, inside, foreign) {
		inside[pid] = true
	} else if foreign[p.parent] {
		foreign[pid] = true
	}
	return inside[pid]
}

// signal signals a listed process, but not another that has since got its pid.
func (fs *procfs) signal(p process, signal unix.Signal) {
	fd, err := unix.Openat(fs.dir, strconv.Itoa(p.pid), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	if now, ok := parseStat(readFile(fd, "stat")); ok && now.started == p.started {
		_ = unix.PidfdSendSignal(fd, signal, nil, 0) // it may just have ended
	}
}

// liveThread returns the folder that describes a process's memory and
// descriptors. Its own folder is empty once its first thread has ended.
func (fs *procfs) liveThread(p process) string {
	if p.state == 'Z' && p.threads > 1 {
		for _, thread := range fs.numbers(p.path("task")) {
			if thread != p.pid {
				return p.path("task/" + strconv.Itoa(thread) + "/")
			}
		}
	}
	return p.path("")
}
