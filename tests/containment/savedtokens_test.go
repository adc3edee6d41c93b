//go:build !guest

package containment

import "testing"

func TestATokenSavedInAConfigThatNoMountCoversIsReported(t *testing.T) {
	const clone = "git clone -q . "
	for name, c := range map[string]struct{ repo, setup, made, meanwhile, profile string }{
		"in a package":           {repo: "node_modules/r", setup: clone + "node_modules/r"},
		"in a command's clone":   {repo: "c", made: clone + "c"},
		"in a new clone":         {repo: "c", meanwhile: clone + "c"},
		"in a read-only command": {repo: "c", meanwhile: clone + "c", profile: "read-only"},
	} {
		t.Run(name, func(t *testing.T) {
			w := committed(t, "true")
			w.Outside(c.setup).OK()
			w.Inside(c.made).OK()
			args := []string{"jail", "run", "--report", w.Root + "/report.json"}
			if c.profile != "" {
				args = append(args, "-p", c.profile)
			}
			config := c.repo + "/.git/config"
			r := w.Start(append(args, "--", "sh", "-c", "echo ready; read saved; cat "+config)...).Expect("ready")
			w.Outside(c.meanwhile + "\ngit -C " + c.repo + " remote set-url origin https://me:made-up-token@example.com/r").OK()
			r.Say("saved")
			r.Finish().OK().Says("made-up-token", config+" was written during the run")
			expectState(w, w.Report(w.Root+"/report.json"), "read", "partial", config)
			w.Inside("cat " + config).OK().Omits("made-up-token")
		})
	}
}

func TestATokenFromTheCommandLineIsNoNewsInAConfig(t *testing.T) {
	w := committed(t, "true")
	out, report := reported(w, "git clone -q . c; git -C c remote set-url origin https://me:made-up-token@example.com/r")
	out.OK().Omits("during the run")
	expectState(w, report, "read", "held", "")
}

func TestATokenThatTheSweepTakesOutIsStillReported(t *testing.T) {
	w := committed(t, "true")
	w.Inside("git clone -q . c").OK()
	r := w.Start("jail", "run", "--report", w.Root+"/report.json", "--", "sh", "-c", "echo ready; read saved; cat c/.git/config").Expect("ready")
	w.Outside("git -C c config http.extraheader 'Authorization: Bearer made-up-token'")
	r.Say("saved")
	r.Finish().OK().Says("made-up-token")
	expectState(w, w.Report(w.Root+"/report.json"), "read", "partial", "c/.git/config")
}

func TestATokenFromAVariableIsNoNewsInAConfig(t *testing.T) {
	w := committed(t, "true")
	w.Outside(`TOKEN=made-up-token jail run --env TOKEN --report ../report.json -- sh -c '
		git clone -q . c; git -C c remote set-url origin https://me:$TOKEN@example.com/r'`).OK().Omits("during the run")
	expectState(w, w.Report(w.Path("../report.json")), "read", "held", "")
}

func TestATokenThatIsTakenOutWhileTheCommandRunsIsReported(t *testing.T) {
	const (
		save        = "git -C c config http.extraheader 'Authorization: Bearer made-up-token'; git -C c config core.fsmonitor x;"
		waitForTrim = "while grep -q fsmonitor c/.git/config; do sleep 0.1; done"
	)
	w := committed(t, "true")
	w.Inside("git clone -q . c").OK()
	r := w.Start("jail", "run", "--report", w.Root+"/report.json", "--", "sh", "-c", "echo ready; read saved;"+waitForTrim).Expect("ready")
	w.Outside(save)
	r.Say("saved")
	r.Finish().OK()
	expectState(w, w.Report(w.Root+"/report.json"), "read", "partial", "c/.git/config")

	_, report := reported(w, save+waitForTrim)
	expectState(w, report, "read", "held", "")
}
