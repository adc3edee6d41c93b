package jail

import (
	"bufio"
	"io"
	"strings"

	"github.com/jail/jail/internal/core/paths"
	"github.com/jail/jail/internal/git"
	"github.com/jail/jail/internal/mounts"
)

const (
	gitConfigFile = mounts.Own + "/gitconfig"
	gitIgnoreFile = mounts.Own + "/gitignore"
	// gitLogFile is where git notes its errors. Some of its commands exit 0 when
	// they could not save a setting, so nothing else would tell.
	gitLogFile = "/run/.jail-git.log"
)

// userGit is the user's own git set-up.
type userGit struct {
	settings []git.Setting
	ignores  string
	// files are all that the settings may come from.
	files []string
}

func (p *Plan) readUserGit() userGit {
	loader := git.Loader{Home: p.home, Repo: p.repo, Trusts: func(file, namedBy string) bool {
		// A file that a command could have written may not lead out of its reach.
		found := p.resolver.Resolve(file)
		if namedBy != "" {
			found.Links = append(found.Links, paths.Link{Path: p.resolver.Resolve(namedBy).Path})
		}
		return !p.steered(found) && !p.isCredential(found.Path)
	}}
	settings := loader.Load(git.UserFiles(p.home, p.caller.get)...)
	return userGit{settings, loader.Ignores(settings, p.caller.get), loader.Files}
}

// showGit gives git the user's identity and ignores, and keeps it away from the
// hidden files, which it would stage as empty.
func (p *Plan) showGit(user userGit) {
	if !p.showsWorkspace() {
		return
	}
	ignores := user.ignores + "\n"
	for _, path := range p.hidden {
		if repo := p.survey.RepoOf(path); repo.Tree != "" && repo.Tree != path {
			ignores += git.IgnoreLine(path[len(repo.Tree)+1:])
		}
	}
	settings := git.Personal(user.settings)
	set := func(section, name, value string) {
		settings = append(settings, git.Setting{Section: section, Name: name, Value: value})
	}
	set("core", "excludesFile", gitIgnoreFile)
	// Other worktrees look deleted and their records are read-only.
	if len(p.survey.Worktrees) > 0 {
		set("gc", "worktreePruneExpire", "never")
		set("gc", "reflogExpire", "never")
		set("gc", "reflogExpireUnreachable", "never")
	}
	// Work that git leaves in the background would be killed with the command.
	set("gc", "autoDetach", "false")
	if len(p.protected) > 0 && len(p.survey.Repos) > 0 && p.tree.Backing(gitLogFile) != "" {
		set("trace2", "normalTarget", gitLogFile)
		set("trace2", "normalBrief", "true")
	}
	const why = "your git identity and ignores"
	p.generate(gitIgnoreFile, ignores, why)
	if config := git.Format(settings); !p.generate(p.home+"/.gitconfig", config, why) {
		p.generate(gitConfigFile, config, why)
		p.env["GIT_CONFIG_GLOBAL"] = gitConfigFile
	}
	if p.survey.Signs { // there is no key inside
		p.env["GIT_CONFIG_PARAMETERS"] = "'commit.gpgsign=false' 'tag.gpgsign=false'"
	}
	if p.strayGitDir != "" && !p.tree.At(p.strayGitDir).ShowsHost() {
		p.notes = append(p.notes, "git will not work: .git leads to "+p.short(p.strayGitDir)+", which does not name this folder as its own; "+
			"if it is this project's, run git worktree repair, or grant it with --write")
	}
}

// reportGitConfig tells of settings that git could not save.
func (s *sandbox) reportGitConfig() {
	backing := s.plan.tree.Backing(gitLogFile)
	if s.private == nil || backing == "" {
		return
	}
	if info, err := s.private.Lstat(backing); err != nil || !info.Mode().IsRegular() {
		return
	}
	log, err := s.private.Open(backing)
	if err != nil {
		return
	}
	defer log.Close()
	const limit = 64 << 20
	for lines := bufio.NewReader(io.LimitReader(log, limit)); err == nil; {
		var line string
		if line, err = lines.ReadString('\n'); !strings.HasPrefix(line, "error ") || !strings.Contains(line, "/config") {
			continue
		}
		if config := s.plan.configNamedIn(line); config != "" {
			s.deny(Denial{
				Kind: "protect", Target: config, Fix: "--unprotect " + s.plan.short(config),
				Detail: "git could not save a setting there, whatever it printed",
			})
		}
	}
}

// configNamedIn returns the protected git config that a message of git names.
func (p *Plan) configNamedIn(message string) string {
	for _, repo := range p.survey.Repos {
		if config := repo.Common + "/config"; strings.Contains(message, config) && p.isProtected(config) {
			return config
		}
	}
	if config := p.survey.RepoOf(p.dir).Common + "/config"; strings.Contains(message, " .git/config") && p.isProtected(config) {
		return config
	}
	return ""
}
