package git

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/paths"
)

// NamedIn is Named for all the places where a repository's settings apply. It takes in the
// settings that a template gives to new repositories.
func (l *Loader) NamedIn(settings []Setting, repo Repo) (scripts, hookDirs []string) {
	templates := Loader{Home: l.Home, FS: l.FS, Always: true}
	for _, s := range settings {
		if useOf(s) == template {
			settings = slices.Concat(settings, templates.Load(l.Path(s.Value, repo.Tree)+"/config"))
		}
	}
	scripts, hookDirs = l.Named(settings, repo.Tree)
	// Git runs hooks from its own folder when it takes a push, or is started there.
	hookPaths := slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return useOf(s) != hooksDir })
	moreScripts, moreDirs := l.Named(hookPaths, repo.GitDir)
	return tidy(slices.Concat(scripts, moreScripts, templates.Files)), tidy(append(hookDirs, moreDirs...))
}

// Named returns the absolute paths that settings make git run in a work tree. They may
// be missing, lie outside the tree, or lead through symbolic links.
func (l *Loader) Named(settings []Setting, tree string) (scripts, hookDirs []string) {
	for _, s := range settings {
		value := strings.TrimPrefix(s.Value, ":(optional)")
		for _, line := range extCommands(s) {
			scripts = append(scripts, scriptSearch{Loader: l, tree: tree, dir: tree, arguments: true}.inLine(line)...)
		}
		switch useOf(s) {
		case unused:
			if s.Section == "alias" { // as in rebase --exec
				scripts = append(scripts, scriptSearch{Loader: l, tree: tree, dir: tree}.inLine("git "+value)...)
			}
		case command, ifBang:
			// An alias's arguments are mostly the files that it works on.
			search := scriptSearch{Loader: l, tree: tree, dir: l.runsIn(s, tree), arguments: s.Section != "alias"}
			line := strings.TrimPrefix(value, "!")
			for _, reading := range slices.Compact([]string{line, withDefaults(line)}) {
				scripts = append(scripts, search.inLine(reading)...)
			}
		case executable:
			if strings.Contains(value, "/") {
				scripts = append(scripts, l.Path(value, tree))
			}
		case template:
			scripts = append(scripts, l.Path(value, tree)+"/config")
			hookDirs = append(hookDirs, l.Path(value, tree)+"/hooks")
		case hooksDir:
			dir := l.Path(value, tree)
			if !paths.Within(tree, resolveIn(l.fs(), dir).Path) {
				hookDirs = append(hookDirs, dir)
				continue
			}
			for _, name := range hookNames {
				scripts = append(scripts, dir+"/"+name)
			}
		}
	}
	scripts = slices.DeleteFunc(scripts, func(path string) bool { return resolveIn(l.fs(), path).IsDir() })
	return tidy(scripts), tidy(hookDirs)
}

// extCommands returns, as shell lines, the commands of the ext:: addresses in a setting.
func extCommands(s Setting) (lines []string) {
	for _, address := range []string{s.Subsection, s.Value} {
		if line, isExt := strings.CutPrefix(address, "ext::"); isExt {
			lines = append(lines, strings.ReplaceAll(line, "% ", `\ `))
		}
	}
	return lines
}

// runsIn returns the working directory of a setting's command. A submodule's runs in that submodule.
func (l *Loader) runsIn(s Setting, tree string) string {
	if s.Section != "submodule" {
		return tree
	}
	return cmp.Or(submoduleIn(l.fs(), tree, s.Subsection), tree)
}

// tidy sorts paths and drops repeats. It leaves "..", whose meaning depends on links.
func tidy(all []string) []string {
	for i, path := range all {
		if !slices.Contains(strings.Split(path, "/"), "..") {
			all[i] = filepath.Clean(path)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

var (
	// wrappers run the command that follows them.
	wrappers = strings.Fields("! { if then else elif while until do exec command env nice nohup time timeout xargs eval sudo doas setsid stdbuf ionice")
	// runners are the arguments after which a program's name follows, as in bundle exec.
	runners = strings.Fields("exec -exec -execdir --exec run")
	// runsByName are the programs whose "run" takes a package, a task or an image, and no program's path.
	runsByName = strings.Fields("go cargo npm pnpm yarn docker podman gh")
	// gitsFileCommands work on the files that they are given, and run none.
	gitsFileCommands = strings.Fields("add blame checkout commit diff log ls-files mv reset restore rm show stash status update-index")
	// shells and interpreters run the file that follows them. A version after the name is ignored.
	shells       = strings.Fields(". source sh bash dash ash ksh zsh fish")
	interpreters = strings.Fields("python pypy perl ruby node nodejs tsx ts-node php lua tclsh pwsh Rscript")
	// scriptEndings mark a script wherever it stands in a command.
	scriptEndings = strings.Fields(".sh .bash .zsh .py .pl .rb .js .mjs .cjs .ts .php .lua .awk .sed .jar")
)

// A scriptSearch finds the files that a shell command runs. It reads the command as a
// person would, and cannot see what a script or a build tool goes on to run.
type scriptSearch struct {
	*Loader
	// dir is the command's working directory, at first the tree.
	tree, dir string
	// arguments counts every existing file that is named by a path, as in "ssh -F etc/ssh".
	arguments bool
	depth     int
}

func (s scriptSearch) inLine(line string) (found []string) {
	const maxDepth = 4
	s.depth++
	if s.depth > maxDepth {
		return nil
	}
	commands := splitCommands(line)
	runsText := slices.ContainsFunc(commands, runsItsInput)
	for _, words := range commands {
		words = slices.DeleteFunc(words, func(word string) bool { return word == "--" })
		if runsText && len(words) == 2 && words[0] == "cat" {
			found = append(found, s.file(words[1])...)
		}
		if len(words) == 2 && words[0] == "cd" {
			s.dir = append(s.file(words[1]+"/"), s.tree)[0]
			continue
		}
		found = append(found, s.inCommand(words)...)
	}
	return found
}

// runsItsInput reports whether a command may run what another one prints.
func runsItsInput(words []string) bool {
	if len(words) == 0 {
		return false
	}
	name := filepath.Base(words[0])
	if name != "eval" && !slices.Contains(shells, name) && !isInterpreter(name) {
		return false
	}
	return !slices.ContainsFunc(words[1:], func(word string) bool { return word[0] != '-' && !strings.HasPrefix(word, "$(") })
}

func (s scriptSearch) inCommand(words []string) (found []string) {
	start := slices.IndexFunc(words, isProgram)
	if start < 0 {
		return nil
	}
	program, args := words[start], words[start+1:]
	name := filepath.Base(program)
	found = s.runs(program, args)
	for i, word := range args {
		// What passed for the program may be the value of a wrapper's option.
		afterValue := i == 0 && start > 0 && mayTakeValue(words[start-1]) && name != "git"
		isName := words[start+i] == "run" && slices.Contains(runsByName, name)
		afterRunner := slices.Contains(runners, words[start+i]) && !isName
		if afterValue || afterRunner {
			found = append(found, s.runs(word, args[i+1:])...)
		}
	}
	// What a runner such as uv or npx starts counts even while it is missing.
	for i, word := range args {
		isRun := words[start+i] == "run" || isInterpreter(words[start+i])
		if isRun && name != "git" && slices.Contains(scriptEndings, filepath.Ext(word)) && isProgram(word) {
			found = append(found, s.file(word)...)
		}
	}
	if name == "git" && !s.arguments && len(args) > 0 && slices.Contains(gitsFileCommands, args[0]) {
		args = nil
	}
	for _, word := range slices.Concat(words[:start], args) {
		word = word[strings.IndexByte(word, '=')+1:]
		isScript := name != "git" && slices.Contains(scriptEndings, filepath.Ext(word))
		isPath := s.arguments && strings.Contains(word, "/")
		if isScript || isPath {
			found = append(found, slices.DeleteFunc(s.file(word), s.isNoFile)...)
		}
		// No list has all the programs that start another.
		if first, _, _ := strings.Cut(word, " "); strings.Contains(first, "/") {
			found = append(found, slices.DeleteFunc(s.file(first), s.isNoProgram)...)
		}
	}
	return found
}

// mayTakeValue reports whether a word before a program may be a wrapper's option that needs the next.
func mayTakeValue(word string) bool {
	if strings.HasPrefix(word, "--") {
		return !strings.Contains(word, "=")
	}
	const takeNone = "0123456789Hirtvx"
	return word[0] == '-' && !strings.Contains(takeNone, word[len(word)-1:])
}

// runs returns a program's own file, and the script that it is given.
func (s scriptSearch) runs(program string, args []string) (found []string) {
	if strings.Contains(program, "/") && isProgram(program) {
		found = s.file(program)
	}
	switch name := filepath.Base(program); {
	case slices.Contains(shells, name):
		found = append(found, s.shellRuns(args)...)
	case isInterpreter(name):
		found = append(found, s.interpreterRuns(args)...)
	}
	return found
}

// script returns the file that args[i] names. One that is missing may be an option's value, and
// then the next argument counts too.
func (s scriptSearch) script(args []string, i int) []string {
	found := s.file(args[i])
	mayBeValue := i > 0 && i+1 < len(args) && args[i-1][0] == '-'
	if mayBeValue && slices.ContainsFunc(found, s.isNoFile) {
		found = append(found, slices.DeleteFunc(s.file(args[i+1]), s.isNoFile)...)
	}
	return found
}

func isInterpreter(name string) bool {
	return slices.Contains(interpreters, strings.TrimRight(name, "0123456789."))
}

// isProgram tells a command's program from the words that may stand before it.
func isProgram(word string) bool {
	isDuration := strings.IndexAny(word, "0123456789") == 0 && strings.Trim(strings.TrimSuffix(word, "s"), "0123456789.mhd") == ""
	return !isDuration && word[0] != '-' && !strings.Contains(word, "=") && !slices.Contains(wrappers, strings.TrimPrefix(word, "/usr/bin/"))
}

// shellRuns returns what a shell with these arguments runs.
func (s scriptSearch) shellRuns(args []string) []string {
	inline := false
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--rcfile", arg == "--init-file":
			if i+1 < len(args) {
				return append(s.file(args[i+1]), s.shellRuns(args[i+2:])...)
			}
		case strings.HasPrefix(arg, "--"):
		case arg[0] == '-', arg[0] == '+':
			inline = inline || strings.Contains(arg, "c")
			i += strings.Count(strings.ToLower(arg), "o") // as in -o pipefail
		case inline:
			return s.inLine(arg)
		default:
			return s.script(args, i)
		}
	}
	return nil
}

// interpreterRuns returns the file that an interpreter with these arguments runs.
func (s scriptSearch) interpreterRuns(args []string) []string {
	const inlineOptions = "ceEmpr" // the next argument is code, or a module's name
	for i, arg := range args {
		if arg[0] != '-' {
			return s.script(args, i)
		}
		isShort := !strings.HasPrefix(arg, "--")
		if arg == "--eval" {
			return nil
		}
		if isShort && strings.Contains(inlineOptions, arg[len(arg)-1:]) {
			return nil
		}
	}
	return nil
}

// file returns the path that a word names, if that can be told.
func (s scriptSearch) file(word string) []string {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(word, prefix.text); ok {
			word = prefix.dir(s) + "/" + rest
			break
		}
	}
	// Git puts a file's name in the place of %f and its like.
	if word == "" || strings.ContainsAny(word, "%*\n") {
		return nil
	}
	at := strings.LastIndexByte(word, '$')
	if at < 0 {
		return []string{s.Path(word, s.dir)}
	}
	// An unknown variable most likely holds the work tree's top.
	_, rest, _ := strings.Cut(word[at:], "/")
	return slices.DeleteFunc([]string{s.tree + "/" + rest}, s.isNoFile)
}

func (s scriptSearch) isNoFile(path string) bool {
	return !resolveIn(s.fs(), path).Is(unix.S_IFREG)
}

func (s scriptSearch) isNoProgram(path string) bool {
	file := resolveIn(s.fs(), path)
	return !file.Is(unix.S_IFREG) || s.fs().Lstat(file.Path).Mode&0o111 == 0
}

func (s scriptSearch) top() string    { return s.tree }
func (s scriptSearch) home() string   { return s.Home }
func (s scriptSearch) gitDir() string { return cmp.Or(OpenIn(s.fs(), s.tree).GitDir, s.tree) }
func (s scriptSearch) common() string { return cmp.Or(OpenIn(s.fs(), s.tree).Common, s.tree) }

// prefixes are the expansions whose value is known, as splitCommands spells them.
var prefixes = []struct {
	text string
	dir  func(scriptSearch) string
}{
	{"$(git rev-parse --show-toplevel)/", scriptSearch.top},
	{"$(git rev-parse --show-cdup)", scriptSearch.top},
	{"$(pwd)/", scriptSearch.top},
	{"$PWD/", scriptSearch.top},
	{"$GIT_WORK_TREE/", scriptSearch.top},
	{"$(git rev-parse --git-dir)/", scriptSearch.gitDir},
	{"$(git rev-parse --absolute-git-dir)/", scriptSearch.gitDir},
	{"$GIT_DIR/", scriptSearch.gitDir},
	{"$(git rev-parse --git-common-dir)/", scriptSearch.common},
	{"$HOME/", scriptSearch.home},
}
