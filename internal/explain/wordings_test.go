package explain

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/text"
)

func TestEachCauseHasOneWording(t *testing.T) {
	declared := map[spec.Cause]int{}
	files, _ := filepath.Glob("../event/*.go")
	for _, file := range append(files, "../core/spec/causes.go") {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range regexp.MustCompile(`Cause = (".*")`).FindAllSubmatch(source, -1) {
			for name := range strings.SplitSeq(string(line[1]), ", ") {
				declared[spec.Cause(strings.Trim(name, `"`))]++
			}
		}
	}
	worded := map[spec.Cause]int{}
	for _, phrase := range wordings {
		worded[phrase.cause]++
	}
	for cause, count := range declared {
		if count != 1 || worded[cause] != 1 {
			t.Errorf("%s is declared %d times, and has %d wordings", cause, count, worded[cause])
		}
	}
	if len(declared) != len(worded) {
		t.Errorf("%d causes, %d wordings", len(declared), len(worded))
	}
}

func TestWordsKeepNamesAsText(t *testing.T) {
	const name = "\x1b[2J\n{other}{problems}"
	for _, phrase := range wordings {
		reason := spec.Reason{Cause: phrase.cause, Subject: name, Other: name}
		host := spec.Host{Problems: []spec.Reason{{Cause: "made-up"}}}
		words := Error(&spec.Refusal{Reason: reason}, host).Error()
		lines := strings.Count(phrase.words, "\n") + 2*strings.Count(phrase.words, "{problems}")
		if flat := strings.ReplaceAll(words, "\n", ""); text.Printable(flat) != flat || strings.Count(words, "\n") != lines {
			t.Errorf("%s: %q", phrase.cause, words)
		}
	}
}

func TestTheAppArmorProfileNamesNoTemporaryBinary(t *testing.T) {
	for binary, lasts := range map[string]bool{
		"/home/user/go/bin/jail":        true,
		"/home/user/go-build/jail":      true,
		"/tmp/go-build12/b001/exe/jail": false,
		"/home/user/.cache/go-build/ab/" + strings.Repeat("ab", 32) + "-d/jail": false,
	} {
		fix := appArmorFix("{profile}", binary)
		if strings.Contains(fix, binary) != lasts || strings.Contains(fix, "go install") == lasts {
			t.Errorf("%s: %s", binary, fix)
		}
	}
}
