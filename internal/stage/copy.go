package stage

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sparse"
)

// copyOut makes what c stages at temp in the host's tree.
func (c *Change) copyOut(temp string, mtime int64) error {
	host := c.Root.host
	var err error
	switch {
	case c.Ref != nil:
		return host.write(temp, c.Ref.Staged+"\n")
	case c.content != nil:
		err = host.write(temp, string(c.content))
	case c.Staged.IsDir():
		err = c.makeFolder(temp)
	case c.Staged.IsLink():
		var target string
		if target, err = c.Root.upper.readlink(c.Path); err == nil {
			err = host.at("symlink", temp, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) })
		}
	default:
		err = c.copyFile(temp)
	}
	if err != nil {
		return err
	}
	return host.at("write", temp, func(dir int, name string) error {
		if c.Host.Exists() {
			// Only root may give a file away; anyone may keep a group of theirs.
			_ = unix.Fchownat(dir, name, -1, int(c.Host.gid), unix.AT_SYMLINK_NOFOLLOW)
			_ = unix.Fchownat(dir, name, int(c.Host.uid), -1, unix.AT_SYMLINK_NOFOLLOW)
		} else if owner := c.Root.top.host; os.Geteuid() == 0 && owner.uid != 0 {
			_ = unix.Fchownat(dir, name, int(owner.uid), int(owner.gid), unix.AT_SYMLINK_NOFOLLOW)
		}
		times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(mtime)}
		_ = unix.UtimesNanoAt(dir, name, times, unix.AT_SYMLINK_NOFOLLOW)
		return nil
	})
}

// makeFolder makes a folder that jail can still fill. It keeps a setgid bit that
// it inherits from the host.
func (c *Change) makeFolder(temp string) error {
	if err := c.Root.host.mkdir(temp, 0o700); err != nil {
		return err
	}
	made, err := c.Root.host.stat(temp)
	if err != nil {
		return err
	}
	return c.Root.host.chmod(temp, c.Staged.Perm()|0o700|made.Mode&unix.S_ISGID)
}

func (c *Change) copyFile(temp string) error {
	from, err := c.Root.upper.open(c.Path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := c.Root.host.create(temp)
	if err != nil {
		return err
	}
	err = sparse.Copy(to, from, c.Staged.Size)
	if c.Host.IsFile() {
		c.keepAttributes(to)
	}
	return errors.Join(err, c.Root.host.fail("chmod", c.To, unix.Fchmod(int(to.Fd()), c.Staged.Perm())), to.Close())
}

// keepAttributes gives a file the ACL and user attributes of the host's file that
// it replaces, as far as it can.
func (c *Change) keepAttributes(to *os.File) {
	_ = c.Root.host.byName("listxattr", c.To, func(from string) error {
		size, err := unix.Listxattr(from, nil)
		if size <= 0 {
			return err
		}
		buf := make([]byte, 64<<10)
		size, err = unix.Listxattr(from, buf)
		for name := range strings.SplitSeq(string(buf[:max(size, 0)]), "\x00") {
			if strings.HasPrefix(name, "user.") || name == "system.posix_acl_access" {
				if size, err := unix.Getxattr(from, name, buf); err == nil {
					_ = unix.Fsetxattr(int(to.Fd()), name, buf[:size], 0)
				}
			}
		}
		return err
	})
}

func (t tree) write(rel, content string) error {
	file, err := t.create(rel)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// flush waits until the given files and folders are on disk. For many of them
// one call for the whole file system is quicker.
func (t tree) flush(paths []string) error {
	const workers, many = 16, 512
	if len(paths) > many {
		return t.flushAll()
	}
	errs := make([]error, min(workers, len(paths)))
	var wg sync.WaitGroup
	for w := range errs {
		wg.Go(func() {
			for i := w; i < len(paths) && errs[w] == nil; i += workers {
				errs[w] = t.sync(paths[i], unix.Fsync)
			}
		})
	}
	wg.Wait()
	err := errors.Join(errs...)
	if errors.Is(err, os.ErrPermission) {
		return t.flushAll()
	}
	return err
}

func (t tree) flushAll() error { return t.sync(".", unix.Syncfs) }

func (t tree) sync(rel string, call func(fd int) error) error {
	fd, err := t.openFD(rel, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if missing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := call(fd); !errors.Is(err, unix.EINVAL) {
		return t.fail("sync", rel, err)
	}
	return nil
}

// FreeName returns name, or else the first of name-2, name-3 and so on that is
// not taken.
func FreeName(name string, taken func(string) bool) string {
	free := name
	for i := 2; taken(free); i++ {
		free = name + "-" + strconv.Itoa(i)
	}
	return free
}
