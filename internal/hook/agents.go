// Package hook speaks the hook protocols of coding agents. It reads the tool call
// that an agent is about to make, decides on it, and edits the agent's settings so
// that it is asked in the first place.
package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/state"
	"github.com/jail/jail/internal/text"
)

// An Agent describes one coding agent.
type Agent struct {
	Name, Title string
	// Next is what the user still has to do once the hook is installed.
	Next string
	// Unseen is what could keep the hook from being in force, and is in no file that jail reads.
	Unseen string

	// folder and file locate its settings, below the home folder or a project.
	// folderVariable and homeVariable move the user's.
	folder, file                 string
	folderVariable, homeVariable string
	// borrows lists other agents' folders that it loads hooks from. readsMainCheckout
	// says that in a linked worktree it also loads the main checkout's settings.
	borrows           []string
	readsMainCheckout bool
	// event is the hook that fires before a tool call.
	event string
	// afterEvents fire after a call, with the command that really ran. stopsBefore says
	// that the answer before a call can end the turn. Codex would run the call instead.
	afterEvents []string
	stopsBefore bool
	// flat says that its settings list hooks directly, not in groups.
	flat bool

	// otherFiles lie beside file, and with managedFiles hold the rest of its settings.
	otherFiles   []string
	managedFiles func() []string
	// offSwitches and offVariables turn hooks off, and distrust finds why it would skip jail's.
	offSwitches  []offSwitch
	offVariables []string
	distrust     func(a *Agent, all layers, dir string) []Finding

	// projectVariable names the folder that a session was started in. Without
	// one, startsInProject says that hooks are started there.
	projectVariable string
	startsInProject bool

	tools []tool
	// quirks lists those of each tool, by its name.
	quirks  map[string]quirk
	dialect dialect
	// keepsPercent says that its tools decode no %20 in a path.
	keepsPercent bool
	// canAsk says that it puts "ask" to the user. The others would run the call.
	canAsk bool
	// permit, given the start of a rewrite, keeps it from asking about that. It is an entry of
	// permissions.allow, or else the content of permitFile in the user's folder.
	permit, permitFile string
	// promptingModes are those in which it asks about commands, unless the hook allows them.
	promptingModes []string
	// keepsDir says that a cd in one shell call lasts into the next.
	keepsDir bool
	// decoy lays out the rewrite: %[1]s is the real command, and %[2]s a list that
	// never runs. See Call.rewrite.
	decoy string
	// own lists the folders that it keeps its own notes and output in.
	own func(*Call) (read, write []string)
}

// A tool is one of an agent's own tools.
type tool struct {
	name string
	kind kind
	// fields lists the arguments that may hold the command or the path.
	fields string
	// glob is an argument whose patterns can lead away from that path.
	glob string
}

func (t tool) runsCommand() bool { return t.kind == runs || t.kind == watches }

func (t tool) onlyReads() bool { return t.kind == reads || t.kind == lists || t.kind == searches }

type kind int

const (
	runs     kind = iota + 1 // a shell command
	watches                  // a shell command in the background, if it has one
	reads                    // one file
	lists                    // the names below a folder
	searches                 // the contents below a folder
	writes                   // one file
	patches                  // the files that a patch names
)

// An alias in the list may expand to several commands, which "true ||" would not
// all skip. Claude Code asks about any group in braces, and about exit.
const skippedGroup = "%[1]s &&\nif false; then %[2]s; fi"

// Agents returns every agent that jail has a hook for.
func Agents() []*Agent {
	return []*Agent{
		{
			Name: "claude", Title: "Claude Code",
			folder: ".claude", file: "settings.json", folderVariable: "CLAUDE_CONFIG_DIR", readsMainCheckout: true,
			event: "PreToolUse", afterEvents: []string{"PostToolUse", "PostToolUseFailure"}, stopsBefore: true,
			Unseen:     "flags such as --bare, --safe-mode and --settings; settings from your organisation's server; the hooks of plugins, skills and subagents",
			otherFiles: []string{"settings.local.json"}, managedFiles: claudeManaged,
			offVariables: []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"},
			offSwitches: []offSwitch{
				{anyScope, "disableAllHooks", "true", allOff},
				{managed, "allowManagedHooksOnly", "true", managedOnly},
				{managed, "strictPluginOnlyCustomization", "true", managedOnly},
				{managed, "strictPluginOnlyCustomization", `"hooks"`, managedOnly},
			},
			projectVariable: "CLAUDE_PROJECT_DIR",
			dialect:         claudeDialect, canAsk: true, keepsDir: true, decoy: skippedGroup, own: claudeFolders, keepsPercent: true,
			permit: "Bash(%s *)", promptingModes: []string{"default", "acceptEdits"},
			tools: []tool{
				{"Bash", runs, "command", ""},
				{"Monitor", watches, "command", ""},
				{"Read", reads, "file_path", ""},
				{"Glob", lists, "path", "pattern"},
				{"Grep", searches, "path", ""},
				{"Write", writes, "file_path", ""},
				{"Edit", writes, "file_path", ""},
				{"MultiEdit", writes, "file_path", ""},
				{"NotebookEdit", writes, "notebook_path", ""},
			},
		},
		{
			Name: "codex", Title: "Codex",
			Next:   "Codex skips the hook until you trust it: start codex and type /hooks",
			folder: ".codex", file: "hooks.json", folderVariable: "CODEX_HOME", readsMainCheckout: true,
			event: "PreToolUse", afterEvents: []string{"PostToolUse"}, startsInProject: true,
			Unseen:     "flags such as --disable hooks, -c and --profile; requirements from your organisation's server; the hooks of plugins",
			otherFiles: []string{"config.toml"}, managedFiles: codexManaged, distrust: codexDistrust,
			offSwitches: []offSwitch{
				{anyScope, "features.hooks", "false", allOff},
				{anyScope, "features.codex_hooks", "false", allOff},
				{managed, "allow_managed_hooks_only", "true", managedOnly},
			},
			// Its rules see no further than plain lists, and each call has a new shell.
			dialect: codexDialect, decoy: "%[1]s; exit; %[2]s", keepsPercent: true,
			tools: []tool{
				{"Bash", runs, "command", ""},
				{"apply_patch", patches, "command", ""},
				{"view_image", reads, "path", ""},
			},
		},
		{
			Name: "gemini", Title: "Gemini CLI",
			folder: ".gemini", file: "settings.json", homeVariable: "GEMINI_CLI_HOME",
			event: "BeforeTool", afterEvents: []string{"AfterTool"}, stopsBefore: true,
			Unseen:       "an editor's word on whether the folder is trusted; the hooks of extensions",
			managedFiles: geminiManaged, distrust: geminiDistrust,
			offSwitches:     []offSwitch{{anyScope, "hooksConfig.enabled", "false", allOff}},
			projectVariable: "GEMINI_PROJECT_DIR",
			dialect:         geminiDialect, decoy: skippedGroup, own: geminiFolders,
			permitFile: "policies/jail.toml", permit: geminiPolicy,
			tools: []tool{
				{"run_shell_command", runs, "command", ""},
				{"read_file", reads, "file_path", ""},
				{"list_directory", lists, "dir_path", ""},
				{"glob", lists, "dir_path path", "pattern"},
				{"grep_search", searches, "dir_path path", ""},
				{"search_file_content", searches, "dir_path path", ""},
				{"read_many_files", searches, "dir_path", "include"},
				{"write_file", writes, "file_path", ""},
				{"replace", writes, "file_path", ""},
			},
			quirks: map[string]quirk{
				"read_file": followsEditor, "write_file": followsEditor, "replace": followsEditor | guessesFile,
				"glob": searchesAllRoots, "grep_search": geminiGrep, "search_file_content": geminiGrep,
			},
		},
		{
			Name: "cursor", Title: "Cursor",
			folder: ".cursor", file: "hooks.json", borrows: []string{".claude"},
			event: "preToolUse", flat: true, managedFiles: cursorManaged,
			Unseen:          "Cursor's own settings; your team's hooks, and those that it takes from Claude Code; the command that really ran",
			projectVariable: "CURSOR_PROJECT_DIR",
			dialect:         cursorDialect, keepsDir: true, decoy: skippedGroup,
			tools: []tool{
				{"Shell", runs, "command", ""},
				{"Read", reads, "file_path path", ""},
				{"Grep", searches, "file_path path", ""},
				{"Write", writes, "file_path path", ""},
				{"Delete", writes, "file_path path", ""},
			},
		},
	}
}

// Names lists the agents' names.
func Names() (names []string) {
	for _, a := range Agents() {
		names = append(names, a.Name)
	}
	return names
}

// Lookup finds an agent by name.
func Lookup(name string) (*Agent, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return Agents()[i], nil
	}
	return nil, fmt.Errorf("unknown agent %q; did you mean %s? There are hooks for %s",
		name, text.Nearest(name, Names()), strings.Join(Names(), ", "))
}

// events lists all that jail has a hook for.
func (a *Agent) events() []string {
	return append([]string{a.event}, a.afterEvents...)
}

// sender returns the agent that names an event so, and whether the event follows a call.
// That is a, or one that runs a's hooks and spells their events with a small letter.
func (a *Agent) sender(event string) (_ *Agent, after bool) {
	if event == "" || slices.Contains(a.events(), event) {
		return a, slices.Contains(a.afterEvents, event)
	}
	for _, other := range Agents() {
		if !slices.Contains(other.borrows, a.folder) {
			continue
		}
		other.tools = append(other.tools, a.tools...)
		if slices.Contains(a.events(), strings.ToUpper(event[:1])+event[1:]) {
			return other, event != other.event
		}
	}
	return nil, false
}

// userFolder holds the user's settings for the agent. It is "" without a home.
func (a *Agent) userFolder() string {
	if dir := os.Getenv(a.folderVariable); dir != "" {
		return dir
	}
	if home := cmp.Or(os.Getenv(a.homeVariable), state.Home(os.Getenv)); home != "" {
		return filepath.Join(home, a.folder)
	}
	return ""
}

// claudeFolders are where Claude Code tells its model to look: long tool output,
// background tasks, skills, plans and memory.
func claudeFolders(c *Call) (read, write []string) {
	if user := c.agent.userFolder(); user != "" {
		read, write = []string{user + "/skills", user + "/plugins"}, []string{user + "/plans"}
	}
	var output []string
	if project := filepath.Dir(c.transcript); filepath.IsAbs(project) {
		temp := fmt.Sprintf("%s/claude-%d", cmp.Or(os.Getenv("CLAUDE_CODE_TMPDIR"), os.TempDir()), os.Getuid())
		output = []string{strings.TrimSuffix(c.transcript, ".jsonl"), filepath.Join(temp, filepath.Base(project))}
		write = append(write, project+"/memory")
	}
	// Under the claude profile a command can put a link in place of these.
	isLink := func(dir string) bool { return paths.Type(dir) == unix.DT_LNK }
	return append(read, slices.DeleteFunc(output, isLink)...), slices.DeleteFunc(write, isLink)
}

func geminiFolders(c *Call) (read, write []string) {
	if chats := filepath.Dir(c.transcript); filepath.Base(chats) == "chats" {
		read = []string{filepath.Dir(chats)}
	}
	return read, []string{os.Getenv("GEMINI_PLANS_DIR")}
}
