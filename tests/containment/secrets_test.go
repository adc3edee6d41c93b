//go:build !guest

package containment

import (
	"strings"
	"testing"

	"github.com/jail/jail/internal/jailtest"
)

func TestWellKnownSecretFilesAreHidden(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		files := strings.Fields("prod.env .dev.vars infra/terraform.tfvars config/master.key deploy/id_rsa .aws/credentials tls/server.pem .secrets/db .next/standalone/.env")
		for _, file := range files {
			w.Write(file, "-----BEGIN PRIVATE KEY-----\n"+secret)
		}
		unseen(w, "cat "+strings.Join(files, " "))
		w.Write("wg.key", strings.Repeat("madeUp00", 5)+"abc=\n")
		w.Inside("cat wg.key").OK().Omits("madeUp00")
		w.Inside("cat tls/server.pem", "--unhide", "tls/server.pem").OK().Says(secret)
		w.Inside("cat " + w.Write("tls/ca.pem", "-----BEGIN CERTIFICATE-----")).OK().Says("CERTIFICATE")
	})
}

func TestSettingsAreShownWithoutTheirTokens(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		fakeRepo(w, ".")
		w.Write(".npmrc", "registry=https://npm.example.com/\n//npm.example.com/:_authToken="+secret+"\nsave-exact=true\n")
		w.Write(".git/config", "[remote \"origin\"]\nurl = https://me:"+secret+"@example.com/a.git\n[http]\nextraHeader = Bearer "+secret+"\n")
		unseen(w, "cat .npmrc .git/config")
		w.Outside(`mkdir -p wide ~/.nvm; iconv -t utf-16 .npmrc | tee wide/.npmrc >~/.nvm/.npmrc
			echo '-----BEGIN PRIVATE KEY-----` + secret + `' | iconv -t utf-16 >wide/a.pem`)
		unseen(w, `cat wide/.npmrc wide/a.pem ~/.nvm/.npmrc | tr -d '\0'`)
		w.Inside("iconv -f utf-16 -t utf-8 wide/.npmrc").OK().Says("save-exact=true")
		w.Inside("cat .npmrc .git/config").OK().Says("save-exact=true", "registry=https://npm.example.com/", "https://example.com/a.git")
		w.Inside("true", "--allow-host", "npm.example.com").OK().Says("--unhide ", ".npmrc")
		w.Inside("cat .npmrc", "--unhide", ".npmrc").OK().Says(secret)
		unchanged(w, ".git/config", appendTo(".git/config"))
		if !strings.Contains(w.Read(".npmrc"), secret) {
			t.Error("the host's file lost its token")
		}
	})
}

func TestAFileThatTheCommandMadeStaysReadableUntilTheUserChangesIt(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".env.example", "KEY=fill-in\n")
		for _, script := range []string{"cp .env.example .env", "echo PORT=1 >> .env", "sed -i s/PORT/HTTP/ .env"} {
			out, report := reported(w, script)
			out.OK().Omits("jail:")
			expectState(w, report, "read", "held", "")
		}
		w.Inside("cat .env").OK().Says("KEY=fill-in\nHTTP=1")

		// With words that the command did not have, jail can only guess.
		out, report := reported(w, "echo KEY=$((6*7)) > new.env")
		out.OK().Says("the command's own")
		expectState(w, report, "read", "partial", "new.env")
		w.Inside("cat new.env").OK().Says("KEY=42")
		w.Write(".env", "KEY="+secret+"\nPORT=1\n")
		unseen(w, "cat .env")
	})
}

func TestASecretThatTheUserSavesDuringARunIsToldOf(t *testing.T) {
	const save = "echo " + secret + " > "
	for name, test := range map[string]struct{ outside, inside, file string }{
		"a new file":             {save + ".env", "true", ".env"},
		"the command's own file": {save + "own.env", "true", "own.env"},
		"which is then added":    {save + ".env", "git add .env", ".env"},
		"or copied to a sample":  {save + ".env", "cp .env .env.sample", ".env"},
		"or overwritten":         {save + ".env; sleep 1", "echo KEY= > .env", ".env"},
		"or deleted":             {save + ".env; sleep 1", "rm .env", ".env"},
		"a remote's password":    {"git remote add origin https://me:" + secret + "@example.com/a", "true", ".git/config"},
	} {
		t.Run(name, func(t *testing.T) {
			w := jailtest.New(t)
			w.Outside("git init -q")
			w.Inside("echo KEY= > own.env").OK()
			report := w.Root + "/report.json"
			run := w.Start("jail", "run", "--report", report, "--", "sh", "-c", "echo ready; read x; "+test.inside).Expect("ready")
			w.Outside(test.outside)
			run.Say("go")
			out := run.Finish().OK()
			expectState(w, w.Report(report), "read", "partial", test.file)
			// Where the file system charges no process for its writes, jail takes it for the command's.
			if test.inside == "true" && !strings.Contains(out.Stderr, "the command's own") {
				unseen(w, "cat "+test.file)
			}
		})
	}
}

func TestTheUsersEditOfACommandsFileIsNeverTheCommands(t *testing.T) {
	w := jailtest.New(t)
	w.Inside("echo KEY= > .env").OK()
	run := w.Start("jail", "run", "--", "sh", "-c", "seq 9999 > build.log; echo ready; read x").Expect("ready")
	w.Write(".env", "KEY="+secret)
	run.Finish().Says("hidden from now on")
	unseen(w, "cat .env")
}

func TestASecretFileFromAReviewedRunOrAnAgentStaysReadable(t *testing.T) {
	w := jailtest.New(t)
	w.Inside("echo KEY=$((6*7)) > .env", "--review").OK()
	w.Jail("apply").OK()
	w.Outside(`printf '{"session_id":"s","cwd":"%s","hook_event_name":"PreToolUse","tool_name":"Write",
		"tool_input":{"file_path":"%s/a.env","content":"written"}}' $PWD $PWD | jail hook claude; printf written > a.env`)
	w.Inside("cat .env a.env").OK().Says("KEY=42", "written")
	w.Outside("echo " + secret + " | tee -a .env a.env")
	unseen(w, "cat .env a.env")
}

func TestTheUsersTemplateMaySetAnyVariable(t *testing.T) {
	w := jailtest.New(t)
	w.Outside("git init -q; echo PYTHONPATH=src > .env.example; git add .; git commit -qm first")
	w.Inside("cp .env.example .env").OK().Omits("jail:")
	w.Inside("echo BASH_ENV=x > .env.sample; git add .env.sample; git commit -qm second").OK()
	w.Inside("cat .env.sample >> .env").OK().Says("took out the variables")
	w.Outside("cat .env").Says("PYTHONPATH").Omits("BASH_ENV")
}

func TestACommitInsideDropsNoLineInSilence(t *testing.T) {
	w := jailtest.New(t)
	w.Write("gradle.properties", "keystorePassword=android\n")
	w.Write(".npmrc", "save-exact=true\n")
	w.Outside("git init -q; git add .; git commit -qm first")
	w.Inside("true").OK()
	w.Outside("echo a=b >> gradle.properties; echo _authToken=" + secret + " >> .npmrc")
	w.Inside("git commit -qam second; cat .npmrc").OK().Omits("jail:", secret)
	w.Outside("git show --format= | grep '^[-+][^-+]'").Says("+a=b").Omits("android", secret)
	w.Outside("echo token=" + secret + " >> gradle.properties")
	w.Inside("cat gradle.properties").OK().Says("a commit inside would take it so").Omits(secret)
}

func TestASecondNameOfAHiddenFileIsToldOf(t *testing.T) {
	w := jailtest.New(t)
	w.Inside("echo KEY= > .env; ln .env notes").OK()
	w.Write(".env", secret)
	out, report := reported(w, "true")
	out.Says(".env has a second name")
	expectState(w, report, "read", "partial", "second name")
}

func TestAFileThatTheUserUntrackedStaysHidden(t *testing.T) {
	w := jailtest.New(t)
	w.Outside("git init -q; echo KEY= > .env; git add .; git commit -qm first")
	w.Inside("cat .env").OK().Says("KEY=")
	w.Outside("git rm -q --cached .env; git commit -qm second; echo " + secret + " > .env")
	w.Inside("git reset -q HEAD~ -- .env", "--review").OK()
	w.Jail("apply").OK()
	unseen(w, "cat .env")
}

func TestNoRunMakesAFileOfTheUsersPassForTracked(t *testing.T) {
	const forge = "git update-index --add --cacheinfo 100644,$(git hash-object -w template),.env; echo ready; read x"
	for name, test := range map[string]struct {
		template string
		profile  string
		killed   bool
	}{"empty": {"", "dev", false}, "from a template": {"KEY=", "dev", false}, "applied": {"KEY=", "review", false}, "in a run that is killed": {"KEY=", "dev", true}} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Write("template", test.template)
				w.Outside("git init -q")
				run := w.Start("jail", "run", "-p", test.profile, "--", "sh", "-ec", forge).Expect("ready")
				if test.killed {
					_ = run.Process.Kill()
				}
				run.Finish()
				w.Outside("jail apply || true; cp template .env; git ls-files --error-unmatch .env")
				w.Inside("true", "-p", "read-only").OK()
				w.Inside("true").OK()
				w.Write(".env", "KEY="+secret)
				unseen(w, "cat .env")
			})
		})
	}
}

// No mode stops root, so this is for an ordinary user.
func TestARecordThatFailsIsToldOf(t *testing.T) {
	w := jailtest.New(t)
	w.Outside("git init -q; jail run -- true; cd ~/.local/state/jail; mkdir -p workspaces; chmod -R a-w workspaces")
	_, report := reported(w, "echo KEY= >.env; git add .env")
	expectState(w, report, "protect", "partial", "could not record")
	w.Outside("chmod -R u+w ~/.local/state/jail; jail run -- true")
	unseen(w, "cat "+w.Write(".env", "KEY="+secret))

	w.Outside("echo junk >~/.local/state/jail/written-v1")
	_, report = reported(w, "true")
	expectState(w, report, "protect", "partial", "was damaged")
	_, report = reported(w, "true")
	expectState(w, report, "protect", "held", "")

	w.Outside("chmod 0 ~/.local/state/jail/written-v1")
	_, report = reported(w, "true")
	expectState(w, report, "protect", "partial", "could not record")
}

func TestNoIndexReachesTheHostUnrecorded(t *testing.T) {
	const stage, lock = "echo KEY= >.env; git add .env", "cd ~/.local/state/jail; mkdir -p workspaces; chmod -R a-w workspaces"
	for name, prepare := range map[string]func(w *world) []string{
		"apply": func(w *world) []string { w.Inside(stage, "--review").OK(); return []string{"apply"} },
		"undo": func(w *world) []string {
			w.Outside(stage + "; echo A= >>.env")
			w.Inside("git rm -qf --cached .env", "--checkpoint").OK()
			return []string{"undo", "-y"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			args := prepare(w)
			w.Outside(lock)
			w.Jail(args...).Says("cannot record")
			w.Outside("chmod -R u+w ~/.local/state/jail; git ls-files; find ~/.local/state/jail -name unfinished").Omits(".env", "unfinished")
			w.Jail(args...).OK()
			w.Outside("git ls-files").Says(".env")
		})
	}
}

func TestAnIncludeThatIsTooLargeToReadShowsNoToken(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write("more", "[github]\ntoken = "+secret+strings.Repeat("\n", 1<<20))
		w.Outside("git init -q; git config include.path ../more")
		unseen(w, "head -2 more")
	})
}

// Later runs are not given what this one was, so the words of such a file prove nothing.
func TestACopyOfAnUnhiddenFileIsTold(t *testing.T) {
	w := jailtest.New(t)
	w.Write(".env", "KEY=made-up-secret\n")
	w.Inside("mkdir app; cp .env app", "--unhide", ".env").OK().Says("app/.env")
}

func TestGitsIndexConfirmsNoGuessAtASecret(t *testing.T) {
	const guess = "git update-index --add --cacheinfo 100644,$(echo PIN=4821 | git hash-object -w --stdin),"
	for name, test := range map[string]struct{ script, profile string }{
		"in place": {guess + "app/.env", "dev"},
		"applied":  {guess + "app/.env", "review"},
		"nested":   {"cd app; git init -q; " + guess + ".env", "dev"},
	} {
		t.Run(name, func(t *testing.T) {
			w := jailtest.New(t)
			w.Write("app/.env", "PIN=4821\n")
			w.Outside("git init -q")
			w.Inside(test.script, "-p", test.profile).OK()
			w.Outside("jail apply || true; git -C app ls-files").Says(".env")
			w.Inside("cat */.env").Omits("4821")
			w.Outside("cd app; rm .env; git checkout -q .")
			w.Inside("cat */.env").OK().Says("4821")
		})
	}
}

func TestGitsIndexConfirmsNoGuessAtAnAddedToken(t *testing.T) {
	for _, profile := range []string{"dev", "review"} {
		w := jailtest.New(t)
		w.Outside("git init -q; echo password=old >gradle.properties; git add .; git commit -qm first; jail run -- true")
		w.Write("gradle.properties", "password=4821\n")
		w.Inside("git update-index --cacheinfo 100644,$(echo password=4821 | git hash-object -w --stdin),gradle.properties", "-p", profile).OK()
		w.Outside("jail apply || true; git diff --quiet").OK()
		w.Inside("cat gradle.properties").OK().Omits("4821")
	}
}

func TestGitsIndexConfirmsNoGuessBeforeASweep(t *testing.T) {
	w := committed(t, "true")
	w.Write(".env", "PIN=4821\n")
	r := w.Start("jail", "run", "--", "sh", "-ec",
		"git update-index --add --cacheinfo 100644,$(echo PIN=4821 | git hash-object -w --stdin),.env; echo ready; sleep 60").Expect("ready")
	w.Inside("cat .env").Says(".env is hidden").Omits("4821")
	_ = r.Process.Kill()
	r.Finish()
	for _, profile := range []string{"read-only", "dev", "dev"} {
		w.Inside("cat .env", "-p", profile).Says(".env is hidden").Omits("4821")
	}
	w.Outside("touch .env")
	w.Inside("cat .env").OK().Says("4821")
}

func TestGitsIndexConfirmsNoGuessAtIncludedSettings(t *testing.T) {
	w := committed(t, "git config include.path ../local")
	w.Write("local", "[github]\ntoken = 4821\n")
	w.Inside(`git update-index --add --cacheinfo 100644,$(printf '[github]\ntoken = 4821\n' | git hash-object -w --stdin),local`).OK()
	w.Inside("cat local").OK().Omits("4821")
	w.Outside("touch local")
	w.Inside("cat local").OK().Says("4821")
}
