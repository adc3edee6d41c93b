package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/internal/bench/peers"
	"github.com/jail/jail/internal/bench/race"
	"github.com/jail/jail/internal/jailtest"
)

func TestMain(m *testing.M) { jailtest.Main(m) }

// An entrant is a command, and the World to run it in.
type entrant struct {
	name  string
	world *jailtest.World
	args  []string
}

// run races commands, and reports the median of each.
func run(b *testing.B, entrants ...entrant) *race.Race {
	r := race.New()
	for _, e := range entrants {
		e.world.Bare(e.args...).OK()
		if err := r.Enter(func() ([]float64, error) { return race.Timed(e.world.Command(e.args...).Run)() }); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		if err := r.Round(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, e := range entrants {
		b.ReportMetric(race.Median(r.Samples(i, 0)).Median/1e6, e.name+"-ms")
	}
	return r
}

// compare also reports the ratio of the first command to each other one.
func compare(b *testing.B, entrants ...entrant) {
	r := run(b, entrants...)
	for i, e := range entrants[1:] {
		ratio, unit := race.Ratio(r.Samples(0, 0), r.Samples(i+1, 0)), entrants[0].name+"/"+e.name
		b.ReportMetric(ratio.Median, unit)
		b.ReportMetric(100*ratio.Spread(), unit+"±%")
	}
}

// eachUser runs a benchmark as an ordinary user, and for root also as root.
func eachUser(b *testing.B, benchmark func(*testing.B, *jailtest.World)) {
	if os.Geteuid() == 0 {
		b.Run("root", func(b *testing.B) { benchmark(b, repository(jailtest.As(b, 0))) })
	}
	b.Run("user", func(b *testing.B) { benchmark(b, repository(jailtest.New(b))) })
}

func repository(w *jailtest.World) *jailtest.World {
	w.Write(".vscode/settings.json", "{}\n")
	w.Outside("git init -q && git add . && git commit -qm start")
	return w
}

func jailTrue(flags ...string) []string {
	return append(append([]string{"jail", "run"}, flags...), "--", "/bin/true")
}

// BenchmarkBubblewrap races the default profile against bubblewrap's short line, and against one
// with the mounts of jail's own plan. The caches each take an overlay.
func BenchmarkBubblewrap(b *testing.B) {
	for _, caches := range [][]string{nil, {"~/.cache/go-build", "~/go/pkg/mod", "~/.npm/_cacache"}} {
		b.Run(fmt.Sprint("caches=", len(caches)), func(b *testing.B) {
			eachUser(b, func(b *testing.B, w *jailtest.World) {
				w.Need("bwrap")
				for _, cache := range caches {
					w.Mkdir(cache)
				}
				overlays := strings.Contains(w.Bare("bwrap", "--help").Stdout, "--tmp-overlay")
				like := peers.LikeMounts(w.Jail("run", "--dry-run").OK().Stdout, w.Workspace, overlays)
				bwrap := func(args []string) []string { return append(append([]string{"bwrap"}, args...), "/bin/true") }
				compare(b, entrant{"jail", w, jailTrue()}, entrant{"bwrap", w, bwrap(peers.ShortLine(w.Workspace))},
					entrant{"like-mounts", w, bwrap(like)})
			})
		})
	}
}

// BenchmarkCodex reports how many times longer Codex's sandbox takes to start.
func BenchmarkCodex(b *testing.B) {
	w := repository(jailtest.As(b, os.Geteuid()))
	w.Need("codex")
	w.Env = append(w.Env, "TMPDIR="+w.Mkdir(w.Root+"/tmp"))
	codex := peers.All()[slices.IndexFunc(peers.All(), func(p peers.Peer) bool { return p.Program == "codex" })]
	ask := func(args ...string) string { return w.Bare(append([]string{"codex"}, args...)...).Stdout }
	args, err := codex.Prepare(peers.Site{Home: w.Home, Workspace: w.Workspace, Ask: ask})
	if err != nil {
		b.Fatal(err)
	}
	args = append([]string{"codex"}, args...)
	if w.Bare(slices.Concat(args, []string{"touch", "mark"})...).OK(); !w.Exists("mark") {
		b.Fatal("Codex did not run the command")
	}
	compare(b, entrant{"codex", w, append(args, "/bin/true")}, entrant{"jail", w, jailTrue()})
}

// BenchmarkInstall races the install profile, once it has the tools' answers, against the default.
func BenchmarkInstall(b *testing.B) {
	w := repository(jailtest.New(b))
	w.Need("npm", "go", "python3")
	compare(b, entrant{"install", w, jailTrue("-p", "install")}, entrant{"default", w, jailTrue()})
}

// BenchmarkNpmCi installs 20,000 files, in 200 packages, from tarballs in the workspace.
// Unless git ignores node_modules, jail searches all of it for repositories.
func BenchmarkNpmCi(b *testing.B) {
	w := repository(jailtest.New(b))
	w.Need("npm", "tar")
	w.Write(".gitignore", "node_modules\n")
	w.Env = append(w.Env, "npm_config_update_notifier=false")
	w.Write("package.json", `{"private": true}`)
	for i := range 99 {
		w.Write(fmt.Sprintf("../package/lib/part%d.js", i), strings.Repeat(fmt.Sprintf("exports.n = %d\n", i), 100))
	}
	w.Outside(`mkdir vendor; for i in $(seq 200); do
			echo "{\"name\": \"p$i\", \"version\": \"1.0.0\"}" >../package/package.json; tar -C .. -czf vendor/p$i.tgz package
		done; npm install --offline --no-audit ./vendor/*.tgz; test "$(find node_modules -type f | wc -l)" -ge 20000`)
	install := []string{"npm", "ci", "--offline", "--no-audit", "--silent"}
	compare(b, entrant{"inside", w, append([]string{"jail", "run", "--"}, install...)}, entrant{"outside", w, install})
}

// BenchmarkSuite runs the tests of some of Go's own packages, with a warm build cache.
func BenchmarkSuite(b *testing.B) {
	w := repository(jailtest.New(b))
	w.Need("go")
	w.Write("~/.config/go/telemetry/mode", "off")
	suite := strings.Fields("go test -count=1 -short encoding/json go/parser go/printer path/filepath regexp text/template")
	compare(b, entrant{"inside", w, append([]string{"jail", "run", "--"}, suite...)}, entrant{"outside", w, suite})
}

// BenchmarkBuild compiles and links 60 C files, two at a time: some 200 short
// processes, each of which opens dozens of headers. The ratio includes jail's start.
func BenchmarkBuild(b *testing.B) {
	w := repository(jailtest.New(b))
	w.Need("make", "cc")
	for i := range 60 {
		source := "#include <math.h>\n#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
		for j := range 12 {
			source += fmt.Sprintf("int f%d_%d(int *v, int n) { int s = 0; while (n--) s += printf(\"%%d\", v[n] * %[2]d); return s; }\n", i, j)
		}
		w.Write(fmt.Sprintf("part%d.c", i), source)
	}
	w.Write("main.c", "int main(void) { return 0; }\n")
	w.Write("Makefile", "CFLAGS = -O2\nmain: $(patsubst %.c,%.o,$(wildcard *.c))\n")
	build := []string{"make", "--always-make", "--silent", "--jobs=2"}
	compare(b, entrant{"inside", w, append([]string{"jail", "run", "--"}, build...)}, entrant{"outside", w, build})
}

// BenchmarkRules starts jail with 1, 100 and 1,000 rules. Growth is linear if a rule
// costs the same among 1,000 as among 100.
func BenchmarkRules(b *testing.B) {
	for _, flag := range []string{"--read", "--protect", "--hide", "--allow-host"} {
		b.Run(flag[2:], func(b *testing.B) {
			w := repository(jailtest.New(b))
			var rules []string
			for i := range 1000 {
				switch flag {
				case "--read":
					rules = append(rules, flag, w.Mkdir(fmt.Sprint("~/data/", i)))
				case "--allow-host":
					rules = append(rules, flag, fmt.Sprintf("host%d.example.com", i))
				default:
					rules = append(rules, flag, w.Mkdir(fmt.Sprint("data/", i)))
				}
			}
			r := run(b, entrant{"1-rule", w, jailTrue(rules[:2]...)}, entrant{"100-rules", w, jailTrue(rules[:200]...)}, entrant{"1000-rules", w, jailTrue(rules...)})
			added := func(entrant int) float64 { return race.Difference(r.Samples(entrant, 0), r.Samples(0, 0)).Median }
			b.ReportMetric(added(1)/99/1e3, "µs/rule-of-100")
			b.ReportMetric(added(2)/999/1e3, "µs/rule-of-1000")
		})
	}
}

// BenchmarkFolders races a warm start against git status, in repositories whose folders
// have ten tracked files each.
func BenchmarkFolders(b *testing.B) {
	for _, folders := range []int{500, 5000, 50000} {
		b.Run(fmt.Sprint(folders), func(b *testing.B) {
			w := repository(jailtest.New(b))
			w.Outside(fmt.Sprintf(`mkdir ../leaf ../branch; for i in $(seq 10); do echo $i > ../leaf/file$i.go; done
				cp ../leaf/* ../branch; for i in $(seq 49); do cp -r ../leaf ../branch/package$i; done
				for i in $(seq %d); do cp -r ../branch part$i; done
				sleep 1; git add .; git -c gc.auto=0 -c maintenance.auto=false commit -qm all; sync -f .; sleep 1`, folders/50))
			begun := time.Now()
			w.Bare(jailTrue()...).OK()
			first := time.Since(begun)
			compare(b, entrant{"jail", w, jailTrue()}, entrant{"status", w, []string{"git", "status"}})
			b.ReportMetric(float64(first)/1e6, "first-ms")
			waiting := w.Start("jail", "run", "--", "sh", "-c", "echo ready; read x").Expect("ready")
			b.ReportMetric(sum(b, fmt.Sprintf("/proc/%d/status", waiting.Process.Pid), "VmHWM:")/1024, "peak-MB")
			waiting.Finish()
		})
	}
}

// BenchmarkPackages compares a warm start beside an ignored node_modules with one beside none.
func BenchmarkPackages(b *testing.B) {
	for _, folders := range []int{3000, 30000} {
		b.Run(fmt.Sprint(folders), func(b *testing.B) {
			w, without := repository(jailtest.New(b)), repository(jailtest.New(b))
			w.Outside(fmt.Sprintf(`echo node_modules >.gitignore; cd ..; for kind in cjs esm; do for part in core util types; do mkdir -p package/dist/$kind/$part; done; done
				for dir in $(find package); do touch $dir/index.js; done
				cd -; mkdir node_modules; for i in $(seq %d); do cp -r ../package node_modules/package$i; done; sync -f .; sleep 1`, folders/10))
			w.Bare(jailTrue()...).OK()
			compare(b, entrant{"with", w, jailTrue()}, entrant{"without", without, jailTrue()})
		})
	}
}

// BenchmarkSupervisor watches jail and its init while a command sits idle, for a second
// in each iteration.
func BenchmarkSupervisor(b *testing.B) {
	for _, profile := range []string{"dev", "untrusted"} {
		b.Run(profile, func(b *testing.B) {
			w := repository(jailtest.New(b))
			running := w.Start("jail", "run", "-p", profile, "--", "sh", "-c", "echo ready; read -r _").Expect("ready")
			time.Sleep(time.Second)
			own := fmt.Sprint("/proc/", running.Process.Pid)
			all := []string{own}
			lists, _ := filepath.Glob(own + "/task/*/children")
			for _, list := range lists {
				pids, _ := os.ReadFile(list)
				for pid := range strings.FieldsSeq(string(pids)) {
					all = append(all, "/proc/"+pid)
				}
			}
			total := func(file, key string) (value float64) {
				for _, process := range all {
					value += sum(b, process+file, key)
				}
				return value
			}
			before := total("/task/*/schedstat", "")
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(total("/task/*/schedstat", "")-before)/float64(b.Elapsed()), "idle-cpu-%")
			b.ReportMetric(sum(b, own+"/status", "VmRSS:")/1024, "jail-resident-MB")
			b.ReportMetric(total("/status", "VmRSS:")/1024, "all-resident-MB")
			b.ReportMetric(total("/status", "RssAnon:")/1024, "all-anonymous-MB")
			running.Say("")
			running.Finish().OK()
		})
	}
}

// sum adds up the number that follows key in each of the files that match a pattern.
func sum(b *testing.B, pattern, key string) (total float64) {
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		b.Fatalf("nothing matches %s", pattern)
	}
	for _, file := range files {
		data, _ := os.ReadFile(file)
		_, rest, _ := strings.Cut(string(data), key)
		var value float64
		_, _ = fmt.Sscan(rest, &value)
		total += value
	}
	return total
}
