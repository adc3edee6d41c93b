package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/git"
)

// The bounds of one run of git.
const (
	gitTimeout   = 30 * time.Second
	maxGitOutput = 256 << 20
)

// gitPath holds only the system's programs. The caller's PATH may lead to a workspace.
var gitPath = []string{"/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"}

// gitScript runs git in an empty repository in the sandbox's own /tmp, which borrows
// the objects. So git never sees the real one's config, attributes, refs or grafts.
const gitScript = `git init -q --bare --template= --object-format="$1" && shift &&
GIT_ALTERNATE_OBJECT_DIRECTORIES=$OBJECTS exec git -c core.commitGraph=false -c core.multiPackIndex=false "$@"`

// A GitRunner runs git on objects that commands could have written.
type GitRunner struct {
	// Environ and Most are as in a Config.
	Environ spec.Environ
	Most    *spec.Host
	// Objects lists more object directories, as real paths.
	Objects []string
}

// Run runs git in a sandbox that can read the repository's objects and nothing else of
// it, so args must name objects by id. The sandbox has no network, and can write only
// its own /tmp. With an error comes the output so far.
func (g GitRunner) Run(repo git.Repo, stdin []byte, args ...string) ([]byte, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	stdout := &boundedBuffer{room: maxGitOutput, full: stop}
	stderr := &boundedBuffer{room: 4096, full: func() {}}
	format := "sha1"
	if len(repo.BlobID(nil)) == sha256.Size {
		format = "sha256"
	}
	process, _, err := Start(Config{Policy: g.policy(repo), Dir: "/", Environ: g.Environ, Most: g.Most}, Command{
		Context: ctx, Args: append([]string{"/bin/sh", "-c", gitScript, "sh", format}, args...),
		Stdin: bytes.NewReader(stdin), Stdout: stdout, Stderr: stderr,
	})
	if err != nil {
		return nil, err
	}
	result, err := process.Wait()
	switch {
	case ctx.Err() != nil:
		err = errors.New("git's output is too long")
	case result.ExitCode == ExitNotFound:
		err = errors.New("git is not installed in " + strings.Join(gitPath, ", "))
	case result.Ending != Exited:
		err = fmt.Errorf("git was stopped: %s", result.Ending)
	case result.ExitCode != 0:
		err = fmt.Errorf("git failed: %s", bytes.TrimSpace(stderr.data))
	}
	return stdout.data, err
}

func (g GitRunner) policy(repo git.Repo) spec.Policy {
	// A link in the way would be a command's choice of what to show.
	isReal := func(path string, fileType uint32) bool {
		found := paths.Resolve(path)
		return found.Is(fileType) && len(found.Links) == 0
	}
	var read, quoted []string
	for _, dir := range append([]string{repo.Common + "/objects"}, g.Objects...) {
		if isReal(dir, unix.S_IFDIR) {
			read, quoted = append(read, dir), append(quoted, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(dir)+`"`)
		}
	}
	programs := slices.DeleteFunc(slices.Clone(gitPath), func(dir string) bool { return paths.Within(paths.Resolve(dir).Path, repo.Tree) })
	env := map[string]string{
		"PATH": strings.Join(append(programs, "/nonexistent"), ":"), "HOME": "/nonexistent", "LC_ALL": "C",
		"GIT_DIR": "/tmp/.jail-git", "OBJECTS": strings.Join(quoted, ":"),
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_ATTR_NOSYSTEM": "1",
	}
	if shallow := repo.Common + "/shallow"; isReal(shallow, unix.S_IFREG) { // without it git fails at the cut
		read, env["GIT_SHALLOW_FILE"] = append(read, shallow), shallow
	}
	policy := spec.Policy{Access: spec.AccessNone, Read: read, SetEnv: env, Subprocesses: true, Timeout: gitTimeout, Runaway: true}
	if paths.Type(repo.Common) == unix.DT_DIR {
		policy.Workspace = repo.Common // so the planner follows no link in it
	}
	return policy
}

// A boundedBuffer keeps what it has room for, and calls full if there is more.
type boundedBuffer struct {
	data []byte
	room int
	full func()
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	kept := min(len(p), b.room-len(b.data))
	b.data = append(b.data, p[:kept]...)
	if kept < len(p) {
		b.full()
	}
	return len(p), nil
}
