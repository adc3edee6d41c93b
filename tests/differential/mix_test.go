//go:build slow

package differential

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var seeds = flag.Int("seeds", 12, "how many random mixes of git commands to run")

const turnsPerMix = 20

// In a command, MARK becomes a word that is written nowhere else, BRANCH one of a few branches,
// and FILE and PROTECTED tracked files. Any command may fail.
var (
	gitCommands = []string{
		"echo MARK > FILE", "echo MARK > MARK.txt", "echo MARK > FILE; git commit -am edit", "git add -A; git commit -m all",
		"git switch BRANCH", "git switch BRANCH", "git switch -c MARK", "git branch -m BRANCH", "git branch -m BRANCH MARK",
		"git merge --no-edit BRANCH || git merge --abort", "git merge --no-edit BRANCH || git commit -am conflicts",
		"git rebase BRANCH || git rebase --abort", "git stash", "git stash -u", "git stash pop",
		"git reset --hard", "git reset --hard BRANCH", "git reset HEAD~",
		"git remote add MARK https://git.example.com/MARK", "git config branch.BRANCH.description MARK", "git config alias.MARK status",
		"git gc --prune=now", "git worktree prune",
		"git worktree add --detach build/tree BRANCH", "cd build/tree && echo MARK > FILE && git commit -am there",
		"git worktree remove build/tree",
	}
	hostCommands = append(slices.Clone(gitCommands),
		"echo MARK > PROTECTED", "echo MARK > PROTECTED", "echo MARK > new; mv new PROTECTED",
		"echo MARK > PROTECTED; git commit -am tools", "echo MARK > PROTECTED; git commit -am tools",
		"git worktree add --detach ../tree BRANCH; cd ../tree && echo MARK > FILE && git commit -am beside",
		"git worktree remove ../tree",
	)
	branches       = []string{"main", "feature", "clash", "tooling", "old", "spare"}
	plainFiles     = []string{"README.md", "docs/guide.md", "src/add.c"}
	protectedFiles = []string{".claude/settings.json", ".vscode/settings.json", ".husky/pre-commit", ".mcp.json", "mise.toml"}
	marks          = regexp.MustCompile(`mark-\d+`)
	// configBusy is what git says inside, in the moment after the host has changed the config.
	configBusy = regexp.MustCompile(`(?m)^error: could not (lock config file .*: File exists|write config file .*: Device or resource busy)$`)
)

// A turn is a command on the host, or commands inside, or all three: the host's then runs
// while the sandbox waits between the other two.
type turn struct{ before, host, after string }

func randomTurns(seed uint64) (turns []turn) {
	random, written := rand.New(rand.NewPCG(seed, 0)), 0
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	command := func(from []string) string {
		written++
		return strings.NewReplacer("MARK", fmt.Sprint("mark-", written), "BRANCH", pick(branches),
			"FILE", pick(plainFiles), "PROTECTED", pick(protectedFiles)).Replace(pick(from))
	}
	for range turnsPerMix {
		switch random.IntN(3) {
		case 0:
			turns = append(turns, turn{host: command(hostCommands)})
		case 1:
			turns = append(turns, turn{before: command(gitCommands)})
		default:
			turns = append(turns, turn{command(gitCommands), command(hostCommands), command(gitCommands)})
		}
	}
	return turns
}

// take runs a turn, with prefix before what belongs inside, and returns what was printed.
func (u turn) take(w world, prefix ...string) string {
	if u.before == "" {
		return w.Bare("sh", "-c", "exec 1>&2; "+u.host).Stderr
	}
	script := fmt.Sprintf("(%s) >&2; echo paused; read -r _; (%s\n:) >&2", u.before, u.after)
	running := w.Start(append(prefix, "sh", "-c", script)...).Expect("paused")
	printed := ""
	if u.host != "" {
		printed = w.Bare("sh", "-c", "exec 2>&1; ("+u.host+") 2>&1 | sed 's/^/host: /'").Stdout
	}
	return printed + running.Finish().OK().Stderr
}

// everything prints what the refs, the stash, the indexes and the worktrees' heads lead to,
// the repository's settings, and the files in the worktrees and in its arguments.
const everything = `git rev-list --objects --no-object-names --all --indexed-objects $(git stash list --format=%H) | git cat-file --batch
	git config --local --list
	grep -rhas --exclude-dir=.git mark- . ../tree "$@" || true`

func marksIn(w world, more ...string) []string {
	out := w.Bare(append([]string{"bash", "-eo", "pipefail", "-c", everything, "bash"}, more...)...)
	if out.Code != 0 {
		w.T.Fatalf("git cannot read the repository: %s", out.Stderr)
	}
	found := marks.FindAllString(out.Stdout, -1)
	slices.Sort(found)
	return slices.Compact(found)
}

func heldCopies(w world) (kept []string) {
	var list struct{ Held []struct{ Kept string } }
	check(w.T, json.Unmarshal([]byte(w.Jail("held", "--json").OK().Stdout), &list))
	for _, item := range list.Held {
		kept = append(kept, item.Kept)
	}
	return kept
}

func TestARandomMixOfGitCommandsLosesNothing(t *testing.T) {
	t.Parallel()
	tpl := newTemplate(t)
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			bare, jailed := tpl.newWorld(t), tpl.newWorld(t)
			bare.renew()
			jailed.renew()
			story := ""
			defer func() {
				if t.Failed() {
					t.Log(story)
				}
			}()
			for _, u := range randomTurns(uint64(seed)) {
				outside, inside := u.take(bare), u.take(jailed, "jail", "run", "--")
				story += fmt.Sprintf("\n== %+q\n-- bare\n%s-- with jail\n%s", u, outside, inside)
				if u.host != "" && configBusy.MatchString(inside) && !configBusy.MatchString(outside) {
					t.Log("git met jail's update of the config and said so, so the twins part here")
					break
				}
				have := marksIn(jailed, heldCopies(jailed)...)
				if lost := slices.DeleteFunc(marksIn(bare), func(mark string) bool { return slices.Contains(have, mark) }); len(lost) > 0 {
					t.Fatalf("lost %v", lost)
				}
			}
			if out := jailed.Bare("git", "fsck", "--full", "--strict", "--no-dangling"); out.Code != 0 || out.Stdout+out.Stderr != "" {
				t.Fatal(out)
			}
			t.Logf("the twin ends with %d marks, and jail holds %d files", len(marksIn(bare)), len(heldCopies(jailed)))
		})
	}
}
