//go:build !guest

package containment

import (
	"strings"
	"testing"
)

func TestWellKnownSecretFilesAreHidden(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		files := strings.Fields("prod.env .dev.vars infra/terraform.tfvars config/master.key deploy/id_rsa .aws/credentials tls/server.pem")
		for _, file := range files {
			w.Write(file, "-----BEGIN PRIVATE KEY-----\n"+secret)
		}
		unseen(w, "cat "+strings.Join(files, " "))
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
		w.Inside("cat .npmrc .git/config").OK().Says("save-exact=true", "registry=https://npm.example.com/", "https://example.com/a.git")
		w.Inside("true", "--allow-host", "npm.example.com").OK().Says("--unhide .npmrc")
		w.Inside("cat .npmrc", "--unhide", ".npmrc").OK().Says(secret)
		refused(w, "echo x >> .git/config")
		if !strings.Contains(w.Read(".npmrc"), secret) {
			t.Error("the host's file lost its token")
		}
	})
}

func TestAFileThatTheCommandMadeStaysReadableUntilTheUserChangesIt(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Write(".env.example", "KEY=fill-in\n")
		w.Inside("cp .env.example .env").OK().Says("the command's own")
		w.Inside("cat .env; echo PORT=1 >> .env").OK().Says("fill-in").Omits("jail:")
		w.Inside("cat .env").OK().Says("PORT=1")
		w.Write(".env", "KEY="+secret+"\nPORT=1\n")
		unseen(w, "cat .env")
	})
}

func TestASecretThatTheUserSavesDuringARunIsToldOf(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		// Where the file system charges no process for its writes, only time tells.
		const outside = "case $(stat -fc %T .) in ext2/ext3 | xfs | btrfs) ;; *) sleep 10.1;; esac"
		report := w.Root + "/report.json"
		run := w.Start("jail", "run", "--report", report, "--", "sh", "-c", "echo ready; read x").Expect("ready")
		w.Outside(outside + "; echo " + secret + " > .env")
		run.Say("go")
		run.Finish().OK().Says("hidden from now on")
		expectState(w, w.Report(report), "read", "partial", ".env")
		unseen(w, "cat .env")
	})
}

func TestNoRunMakesAFileOfTheUsersPassForTracked(t *testing.T) {
	const forge = "git update-index --add --cacheinfo 100644,$(git hash-object -w template),.env; echo ready; read x"
	for name, test := range map[string]struct {
		template string
		killed   bool
	}{"empty": {}, "from a template": {template: "KEY="}, "in a run that is killed": {"KEY=", true}} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, w *world) {
				w.Write("template", test.template)
				w.Outside("git init -q")
				run := w.Start("jail", "run", "--", "sh", "-ec", forge).Expect("ready")
				if test.killed {
					_ = run.Process.Kill()
				}
				run.Finish()
				w.Outside("cp template .env")
				w.Inside("true").OK()
				w.Write(".env", "KEY="+secret)
				unseen(w, "cat .env")
			})
		})
	}
}
