package agents

import (
	"strings"
	"testing"
)

func TestFileToolsAddNoSteeringToADotenv(t *testing.T) {
	w := project(t)
	w.Write(".env", "PATH=bin\n# BASH_ENV=start\nPORT=1\nLD-x\n_PRELOAD=a\n")
	w.Outside("mkdir app; touch app/real; ln -s real app/.env; ln -s .env alias; mkdir web; ln -s ../app/far web/.env; touch app/far; git add -A; git commit -qm env")
	w.Write("hidden/.env", "TOKEN=made-up\n")

	events := map[string]string{"claude": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool", "cursor": "preToolUse"}
	const steers, unknown = "can make the tools that load a .env run code", "cannot tell which variables"
	write := func(file, content string) object { return object{"file_path": file, "content": content} }
	edit := func(from, to string) object { return object{"file_path": ".env", "old_string": from, "new_string": to} }
	edits := func(list ...object) object { return object{"file_path": ".env", "edits": list} }
	patch := func(body string) object { return object{"command": "*** Begin Patch\n" + body + "\n*** End Patch"} }
	for _, test := range []struct {
		agent, tool string
		input       object
		// refusal is "" for a call that may go ahead.
		refusal string
	}{
		{"claude", "Write", write("new/.env", "A=1\nBASH_ENV=x\n"), "cannot add BASH_ENV to "},
		{"claude", "Write", write("new/.env", "A='1' BASH_ENV=x\n"), "cannot add BASH_ENV to "},
		{"claude", "Write", write("new/.env", "A=1\n"), ""},
		{"claude", "Write", write(".env", "PATH=bin\nA=1\n"), ""},
		{"claude", "Write", write(".env", "PATH=other\n"), steers},
		{"claude", "Write", write(".env.example", "BASH_ENV=x\n"), ""},
		{"claude", "Write", write("alias", "BASH_ENV=x\n"), steers},
		{"claude", "Write", write("app/.env", "BASH_ENV=x\n"), steers},
		{"claude", "Write", write("app/real", "BASH_ENV=x\n"), steers},
		{"claude", "Write", write("app/far", "BASH_ENV=x\n"), steers},
		{"claude", "Edit", edit("PORT=1", "PORT=2"), ""},
		{"claude", "Edit", edit("PORT", "XDG_CONFIG_HOME"), "cannot add XDG_CONFIG_HOME to "},
		{"claude", "Edit", edit("# ", ""), steers},
		{"claude", "Edit", edit("-x", ""), "cannot add LD_PRELOAD to "},
		{"claude", "Edit", edit("#  ", ""), unknown},
		{"claude", "Edit", object{"file_path": "new/.env", "old_string": "", "new_string": "BASH_ENV=x"}, steers},
		{"claude", "Edit", object{"file_path": "hidden/.env", "old_string": "guess", "new_string": "x"}, "cannot write"},
		{"claude", "MultiEdit", edits(edit("PORT", "ZDOT@"), edit("@", "DIR")), steers},
		{"claude", "MultiEdit", edits(edit("PORT", "A@"), edit("@", "B")), ""},
		{"gemini", "write_file", write("new/.env", "GEMINI_SANDBOX=x"), steers},
		{"gemini", "replace", edit("# ", ""), steers},
		{"gemini", "replace", edit("PORT=1", "PORT=2"), ""},
		{"cursor", "Write", write("new/.env", "BASH_ENV=x"), steers},
		{"cursor", "Write", object{"file_path": ".env"}, unknown},
		{"cursor", "Delete", object{"file_path": ".env"}, ""},
		{"cursor", "Delete", object{"file_path": "hidden"}, "is a folder"},
		{"codex", "apply_patch", patch("*** Update File: hidden\n*** Move to: shown"), "is a folder"},
		{"codex", "apply_patch", patch("*** Add File: new/.env\n+BASH_ENV=x"), steers},
		{"codex", "apply_patch", patch("*** Update File: .env\n@@\n *** Add File: x\n+BASH_ENV=x"), steers},
		{"codex", "apply_patch", patch("*** Update File: .env\n@@\n PATH=bin\n+A=1\n*** Add File: run.sh\n+PATH=x"), ""},
		{"codex", "apply_patch", patch("*** Update File: src/main.txt\n*** Move to: src/.env"), unknown},
		{"codex", "apply_patch", patch(" *** Add File: new/.env\n+BASH_ENV=x"), unknown},
		{"codex", "apply_patch", patch("*** Delete File: .env"), ""},
	} {
		c := converse(w, test.agent)
		message := c.message(test.tool, test.input)
		got := c.send(strings.Replace(message, "PreToolUse", events[test.agent], 1)).OK().Stdout
		if strings.Contains(got, "deny") != (test.refusal != "") || !strings.Contains(got, test.refusal) {
			t.Errorf("%s %s %q: want %q, got %s", test.agent, test.tool, test.input, test.refusal, got)
		}
	}
}
