package trace

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/seccomp"
	"github.com/jail/jail/internal/core/seccomp/calls"
)

func TestEveryTracedCallHasOperands(t *testing.T) {
	for name := range strings.FieldsSeq(calls.Traced) {
		if len(operands(name, [6]uint64{})) == 0 {
			t.Errorf("%s has none", name)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// atEdge puts data just before an unreadable page, and returns its address.
func atEdge(t *testing.T, data string) uint64 {
	size := 2 * os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	check(t, err)
	t.Cleanup(func() { check(t, unix.Munmap(pages)) })
	check(t, unix.Mprotect(pages[size:], unix.PROT_NONE))
	copy(pages[size-len(data):], data)
	return uint64(uintptr(unsafe.Pointer(&pages[size-len(data)])))
}

func TestAccesses(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	t.Chdir(dir)
	check(t, os.MkdirAll("sub/deep", 0o755))
	check(t, os.WriteFile("sub/file", nil, 0o644))
	for link, target := range map[string]string{"abs": dir + "/sub/file", "rel": "sub/deep", "loop": "loop", "dangling": "gone/x"} {
		check(t, os.Symlink(target, link))
	}
	sub, err := os.Open("sub")
	check(t, err)
	defer sub.Close()

	type args = [6]uint64
	s := func(text string) uint64 { return atEdge(t, text+"\x00") }
	cwd, fd := uint64(1<<32+unix.AT_FDCWD), uint64(sub.Fd())
	how := atEdge(t, string(binary.LittleEndian.AppendUint64(nil, unix.O_RDWR)))
	file, long := dir+"/sub/file", strings.Repeat("/long", 500)
	for i, c := range []struct {
		name string
		args args
		want []Access
	}{
		{"open", args{s(file)}, []Access{{file, Read, true, 0}}},
		{"openat", args{cwd, s("./sub//file"), unix.O_WRONLY}, []Access{{file, Change, true, 0}}},
		{"openat", args{fd, s("new"), unix.O_CREAT}, []Access{{dir + "/sub/new", Put, true, 1}}},
		{"openat", args{9999, s(file), unix.O_PATH}, []Access{{file, Look, true, 0}}},
		{"openat", args{cwd, s("abs"), unix.O_CREAT | unix.O_EXCL}, []Access{{dir + "/abs", Make, false, 0}}},
		{"openat2", args{fd, s("file"), how}, []Access{{file, Change, true, 0}}},
		{"stat", args{s("abs")}, []Access{{file, Look, true, 0}}},
		{"stat", args{s("rel/../file")}, []Access{{file, Look, true, 0}}},
		{"stat", args{s("dangling")}, []Access{{dir + "/gone/x", Look, true, 2}}},
		{"stat", args{s("/../..")}, []Access{{"/", Look, true, 0}}},
		{"stat", args{s(dir + long)}, []Access{{dir + long, Look, true, 500}}},
		{"statx", args{cwd, s("abs"), unix.AT_SYMLINK_NOFOLLOW}, []Access{{dir + "/abs", Look, false, 0}}},
		{"symlinkat", args{s("anything"), fd, s("l")}, []Access{{dir + "/sub/l", Make, false, 1}}},
		{"renameat2", args{cwd, s("abs"), fd, s("file")}, []Access{{dir + "/abs", Remove, false, 0}, {file, Replace, false, 0}}},

		{"stat", args{s("loop")}, nil},
		{"open", args{s("/proc/self/status")}, nil},
		{"open", args{0}, nil},
		{"open", args{atEdge(t, "unended")}, nil},
		{"open", args{s(strings.Repeat("x", 5000))}, nil},
		{"openat", args{9999, s("file")}, nil},
		{"openat2", args{fd, s("file"), 0}, nil},
		{"newfstatat", args{fd, s(""), 0, unix.AT_EMPTY_PATH}, nil},
	} {
		if got := Accesses(seccomp.Call{Name: c.name, Thread: os.Getpid(), Args: c.args}); !slices.Equal(got, c.want) {
			t.Errorf("case %d, %s: got %v, want %v", i, c.name, got, c.want)
		}
	}
}
