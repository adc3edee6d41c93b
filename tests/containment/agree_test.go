//go:build slow && !guest

package containment

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

var trees = flag.Int("trees", 2, "how many random workspaces to try")

var (
	secretNames  = []string{".env", ".env.local", "prod.env", "id_rsa", "terraform.tfvars"}
	settingNames = []string{".mcp.json", ".claude/settings.json", ".zed/tasks.json", ".github/hooks/a.json", ".git/hooks/pre-commit"}
	// belowSkipped matches what the manual says that jail searches only for repositories.
	belowSkipped = regexp.MustCompile(`(^|/)node_modules/[^/]+/`)
)

// A trial is a random workspace that the user and commands change in turn. What is in it
// is known from a plain walk and from the files' content, not from jail's tables.
type trial struct {
	*world
	random                  *rand.Rand
	serial                  int
	dirs, skipped           []string
	secrets, users, planted []string
}

func TestWhyTheHookTheKernelAndTheReportAgreeOverManyRuns(t *testing.T) {
	for seed := range *trees {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := &trial{world: jailtest.New(t), random: rand.New(rand.NewPCG(uint64(seed), 12)), dirs: []string{"."}}
			fakeRepo(r.world, ".")
			r.Write(".gitignore", "node_modules\n")
			for range 2000 {
				r.dirs = append(r.dirs, r.newName())
				r.Mkdir(r.dirs[len(r.dirs)-1])
			}
			for round := range 5 {
				r.changeOutside()
				if round == 3 {
					r.Outside("truncate -s -9 ~/.local/state/jail/workspaces/*/index")
				}
				r.runInside()
			}
		})
	}
}

func (r *trial) pick(list []string) string { return list[r.random.IntN(len(list))] }

func (r *trial) newName() string {
	r.serial++
	return filepath.Join(r.pick(r.dirs), fmt.Sprint("d", r.serial))
}

// setting returns a script that puts a setting in a new folder.
func (r *trial) setting(dir, content string) string {
	name := r.pick(settingNames)
	script := fmt.Sprintf("put %s/%s %s", dir, name, content)
	if strings.HasPrefix(name, ".git/") {
		script += "; repo " + dir + "/.git"
	}
	return script
}

func (r *trial) changeOutside() {
	script := prelude
	for range 15 {
		script += fmt.Sprintf("put %s/%s %s\n%s\n", r.pick(r.dirs), r.pick(secretNames), secret, r.setting(r.newName(), "mine"))
	}
	for range 10 {
		script += fmt.Sprintf("mv %s %s || true\n", r.pick(r.dirs[1:]), r.newName())
	}
	r.Outside(script + "rm -rf " + r.pick(r.dirs[len(r.dirs)/2:]))
	r.walk()
}

func (r *trial) runInside() {
	secrets, users := r.secrets, r.users
	fresh := r.newName() + "/" + r.pick(settingNames[:4])
	plain := r.Write(r.newName(), "plain")
	for _, q := range [][2]string{{"read", r.pick(secrets)}, {"read", r.pick(secrets)}, {"write", r.pick(users)}, {"write", fresh}} {
		r.expectAnswers(q[0], q[1], false)
	}
	r.expectAnswers("read", plain, true)
	r.expectAnswers("write", plain, true)

	script := fmt.Sprintf("set +e; %s cat %s %s; echo x >> %[3]s; put %s planted\n", prelude, strings.Join(secrets, " "), plain, fresh)
	for _, file := range users {
		script += fmt.Sprintf("put %s planted; rm %[1]s\n", file)
	}
	for range 10 {
		script += r.setting(r.newName(), "planted") + "\n"
		script += r.setting(r.pick(r.dirs)+"/node_modules/p/"+fmt.Sprint(r.serial), "planted") + "\n"
		script += fmt.Sprintf("mv %s %s\n", r.pick(r.dirs[1:]), r.newName())
	}
	for _, dir := range r.skipped[:min(3, len(r.skipped))] {
		script += fmt.Sprintf("mv %s/p %s\n", dir, r.newName())
	}
	out, report := reported(r.world, script+"chmod 0 "+r.pick(r.dirs[1:])+"; true")
	out.OK().Says("plain").Omits(secret)
	expectState(r.world, report, "read", "held", "")
	expectState(r.world, report, "protect", "held", "")
	if !slices.ContainsFunc(report.Denials, func(d jailtest.Denial) bool { return d.Kind == "protect" }) {
		r.T.Errorf("the report tells of nothing that was moved out: %+v", report.Denials)
	}

	r.Outside("chmod -R u+rwX .")
	r.walk()
	if len(r.planted) > 0 || !slices.Equal(r.secrets, secrets) || !slices.Equal(r.users, users) {
		r.T.Fatalf("left behind: %q\nsecrets: %q, were %q\nsettings: %q, were %q", r.planted, r.secrets, secrets, r.users, users)
	}
}

func (r *trial) expectAnswers(action, path string, allowed bool) {
	r.T.Helper()
	why := r.Jail("why", action, path)
	call, _ := json.Marshal(map[string]any{
		"session_id": "one", "cwd": r.Dir, "hook_event_name": "PreToolUse",
		"tool_name":  map[string]string{"read": "Read", "write": "Write"}[action],
		"tool_input": map[string]string{"file_path": r.Path(path), "content": "x"},
	})
	cmd := r.Command("jail", "hook", "claude")
	cmd.Stdin = strings.NewReader(string(call))
	hook := r.Run(cmd).OK()
	if hookAllows, whyAllows := !strings.Contains(hook.Stdout, `"deny"`), why.Code == 0; hookAllows != allowed || whyAllows != allowed {
		r.T.Errorf("%s %s: want allowed = %t\n%v\n%v", action, path, allowed, why, hook)
	}
}

func (r *trial) walk() {
	r.dirs, r.skipped, r.secrets, r.users, r.planted = nil, nil, nil, nil, nil
	err := fs.WalkDir(os.DirFS(r.Workspace), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, belowSkipped.MatchString(path) && !strings.Contains(path, "/.git/"):
		case entry.Name() == "node_modules":
			r.skipped = append(r.skipped, path)
		case path == ".", entry.IsDir() && !strings.ContainsAny(path, "._"):
			r.dirs = append(r.dirs, path)
		case entry.IsDir():
		case strings.Contains(r.Read(path), "planted"):
			r.planted = append(r.planted, path)
		case strings.Contains(r.Read(path), secret):
			r.secrets = append(r.secrets, path)
		case strings.Contains(r.Read(path), "mine"):
			r.users = append(r.users, path)
		}
		return err
	})
	if err != nil {
		r.T.Fatal(err)
	}
}
