package agents

import (
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

// misleading makes a project whose hidden and protected files can be reached by other names.
func misleading(t *testing.T) *jailtest.World {
	w := project(t)
	w.Write(".jail.toml", "files.hide = ['lib/private']\n")
	w.Write("lib/private/key", "made-up-secret\n")
	w.Write(".vscode/tasks.json", "{}\n")
	w.Write("a b/50% @é.txt", "ordinary --flag\n")
	w.Outside(`mkdir -p files folders far src/node_modules
		ln -s ../lib/private/key files/link; ln -s ../lib/private folders/link; ln -s ../files far/link
		ln -s ../../lib/private/key src/node_modules/link; ln -s main.txt src/alias; ln -s missing src/dangling; ln -s . src/loop
		ln -s .vscode ' spaced'; ln -s lib/private/key '1` + "\u202f" + `PM.png'`)
	return w
}

func TestAPathThatAgentsTidyDifferentlyIsDenied(t *testing.T) {
	w := misleading(t)
	c := converse(w, "claude")
	for _, path := range []string{"\ufefflib/private", " \u0085link", "lib/pri\tvate", "src /."} {
		expect(t, c.call("Grep", object{"path": path}).Reason, "plain path")
	}
	expect(t, c.call("Glob", object{"pattern": w.Path("lib/private") + " /*"}).Reason, "plain path")
	expect(t, c.call("Read", object{"file_path": "1 PM.png"}).Reason, "hidden")
	for _, path := range []string{"a b/50% @é.txt", w.Path("a b/50% @e\u0301.txt"), "2\u202fPM.png"} {
		if got := c.call("Read", object{"file_path": path}); got.Decision != "" || got.Input != nil {
			t.Errorf("want %q left alone, got %+v", path, got)
		}
	}
	c = converse(w, "codex")
	for header, want := range map[string]string{
		"*** Add File:  spaced/new": "deny", "*** Update File: src/main.txt\n*** Move to:  spaced/new": "deny",
		"*** Add File: a b/50% @é.txt \r": "!deny",
	} {
		expect(t, c.call("apply_patch", object{"command": "*** Begin Patch\n" + header + "\n"}).Decision, want)
	}
}

func TestGeminisSearchKeepsToWhatWasChecked(t *testing.T) {
	w := misleading(t)
	w.Outside("mkdir -p null back/a back/b; ln -s /dev/null null/link; ln -s .. back/a/up; ln -s ../../files/link back/b/link")
	c := converse(w, "gemini")
	for _, search := range []struct{ dir, include, want string }{
		{"src", "", "!deny"}, {"src", "*/*", "!deny"}, {"folders", "*.go", "!deny"},
		{"files", "", "deny"}, {"folders", "*/*", "deny"}, {"far", "*/*", "deny"},
		{"files", "*.go", "!deny"}, {"files", "**/*.go", "!deny"}, {"folders", "**/*.{go,md}", "!deny"},
		{"folders", "docs/**/*", "!deny"}, {"null", "", "!deny"}, {"back", "*.{go,md}", "!deny"},
		{"files", "l*", "deny"}, {"files", "**/link", "deny"}, {"files", "{a,link}", "deny"}, {"files", "./link", "deny"},
		{"folders", "link/**", "deny"}, {"folders", "**/link/key", "deny"}, {"folders", "{a,link/key}", "deny"},
		{"back", "**", "deny"}, {"back", "a/../b/link", "deny"}, {"back", "a/[.][.]/b/link", "deny"}, {"back", "a/up/b/link", "deny"},
	} {
		got := c.call("grep_search", object{"pattern": "x", "dir_path": search.dir, "include_pattern": search.include})
		if isDenied := got.Decision == "deny"; isDenied != (search.want == "deny") || got.Input != nil {
			t.Errorf("want %v and no rewrite, got %+v", search, got)
		}
	}
	expectArgument(t, c.call("grep_search", object{"pattern": "-Otouch", "dir_path": "src"}), "pattern", "[-]Otouch")
	expect(t, c.call("grep_search", object{"pattern": "-Otouch", "dir_path": "src", "fixed_strings": true}).Decision, "deny")
	expectArgument(t, c.call("glob", object{"pattern": "*"}), "dir_path", ".")
	expectArgument(t, c.call("glob", object{"pattern": "*", "path": "src"}), "dir_path", "src")
}

func TestAnEditorDoesNotMoveGeminisRelativePaths(t *testing.T) {
	w := project(t)
	c, input := converse(w, "gemini"), object{"file_path": "src/main.txt"}
	if got := c.call("read_file", input); got.Input != nil {
		t.Errorf("want the call left alone, got %+v", got)
	}
	w.Write("~/.gemini/settings.json", `{"ide": {"enabled": true}}`)
	for _, tool := range []string{"read_file", "write_file", "replace"} {
		expectArgument(t, c.call(tool, input), "file_path", w.Path("src/main.txt"))
	}
}

func expectArgument(t *testing.T, got answer, name, want string) {
	t.Helper()
	if got.Decision != "" || got.Input[name] != want {
		t.Errorf("want %s to become %q, got %+v", name, want, got)
	}
}

// Some hosts' clones are named so.
func TestAWorkspaceMayHaveAnEscapeInItsName(t *testing.T) {
	w := project(t)
	w.Write("~/My%20Project/main.txt", "text\n")
	w.Dir = w.Path("~/My%20Project")
	c := converse(w, "claude")
	for _, tool := range []string{"Read", "Write"} {
		expect(t, c.call(tool, object{"file_path": w.Dir + "/main.txt"}).Decision, "!deny")
	}
	expect(t, c.call("Grep", object{"pattern": "text"}).Decision, "!deny")
	expect(t, c.call("Read", object{"file_path": "file://" + w.Path("~/%2essh/id_test")}).Decision, "deny")
	expect(t, converse(w, "codex").call("view_image", object{"path": "main.txt"}).Decision, "!deny")
	expect(t, converse(w, "gemini").call("write_file", object{"file_path": "main.txt"}).Decision, "deny") // it would decode the name
}
