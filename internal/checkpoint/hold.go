package checkpoint

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/event"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/held"
	"github.com/jail/jail/internal/history"
	"github.com/jail/jail/internal/workspace"
)

func (s Store) held() held.Store { return held.Store{State: s.State, Workspace: s.Workspace} }

// narrowHolds drops the versions that are held already, and those that are damaged.
func (p *planner) narrowHolds() {
	if len(p.holds) == 0 {
		return
	}
	items, _ := p.store.held().List()
	for _, item := range items {
		want, found := p.holds[item.Path], paths.Disk.Lstat(item.Kept)
		have := entry{kind: symlink, data: found.Target}
		if content, err := paths.ReadSmall(item.Kept); err == nil && found.Mode&unix.S_IFMT == unix.S_IFREG {
			have = entry{kind: regular, mode: found.Mode & fileModes, data: sumOfContent(content)}
		}
		if item.Cause == event.FromCheckpoint && have.sameAs(want) {
			delete(p.holds, item.Path)
		}
	}
	for path, e := range p.holds {
		if e.kind == regular && !p.store.isSound(e) {
			delete(p.holds, path)
			p.left = append(p.left, Left{Path: path, Why: Lost})
		}
	}
}

func (p *planner) addToHeld() error {
	dir, err := os.OpenRoot(p.store.dir())
	if err != nil {
		return err
	}
	defer dir.Close()
	batch := held.Batch{Store: p.store.held()}
	defer batch.Close()
	const name = ".jail-held"
	defer dir.Remove(name) //nolint:errcheck // the next trim removes it too
	for path, e := range p.holds {
		_ = dir.Remove(name)
		var file *os.File
		if e.kind == symlink {
			err = dir.Symlink(e.data, name)
		} else if file, err = dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			err = cmp.Or(p.store.fill(file, e, nil), file.Chmod(os.FileMode(e.mode)), file.Close())
		}
		if err == nil {
			_, err = batch.Copy(dir, name, path, event.FromCheckpoint)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// distrust makes what comes back in git's data count as a command's work, unless jail knows
// better, as it does of the commits that it has seen before. Call end after the restore.
func (p *planner) distrust() (end func(), err error) {
	var watches []*history.Watch
	for dir := range p.gitDirs {
		if p.then.folders[dir] == nil || len(p.below(dir)) == 0 {
			continue
		}
		if p.then.at(dir+"/commondir").kind == missing {
			watches = append(watches, history.Begin(p.store.State, git.Repo{GitDir: dir, Common: dir}))
		}
		if p.steps[dir+"/index"] != nil {
			repo, entries := p.formerIndex(dir)
			if failure := workspace.DistrustIndex(p.store.State, repo.Tree, entries); failure != nil {
				err = fmt.Errorf("%w; no file was changed", failure)
			}
		}
	}
	return func() {
		for _, watch := range watches {
			watch.Close()
		}
	}, err
}

// formerIndex returns a git directory's repository and entries, as the checkpoint has them.
func (p *planner) formerIndex(dir string) (git.Repo, []git.Entry) {
	read := func(name string) []byte { return p.then.content(dir+"/"+name, maxGitFile) }
	entries, _ := git.ParseIndex(read("index"), read)
	return git.Repo{Tree: cmp.Or(git.TreeOfIn(p.then, dir), filepath.Dir(dir)), GitDir: dir, Common: git.CommonDir(dir)}, entries
}
