package bench

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jail/jail/internal/bench/race"
	"github.com/jail/jail/jail/tools"
	"github.com/jail/jail/profiles"
)

// codeContest races a call of a warm interpreter against the start of a new one.
func codeContest(s *site) (contest, error) {
	c := contest{what: "execute_code"}
	profile, err := profiles.Builtin("execute-code")
	if err != nil {
		return c, err
	}
	config := tools.Config{Policy: profile.Policy, Tools: profile.Tools, Dir: s.workspace, Environ: s.jailJob().environ}
	box, err := tools.Open(config)
	if err != nil {
		s.report.skip(c.what, err.Error())
		return c, nil
	}
	s.closers = append(s.closers, box.Close)
	for _, snippet := range [][2]string{{"python", "print(6 * 7)"}, {"javascript", "console.log(6 * 7)"}, {"bash", "echo $((6 * 7))"}} {
		language, code := snippet[0], snippet[1]
		args, _ := json.Marshal(map[string]string{"language": language, "code": code}) // strings always can be
		cold := arm{Row: Row{Name: language + ", cold"}, lap: race.Timed(func() error {
			return answered(tools.RunCode(s.ctx, config, language, code, nil))
		})}
		warm := arm{Row: Row{Name: language + ", warm"}, lap: race.Timed(func() error {
			outcome := box.Call(s.ctx, "execute_code", args)
			if outcome.IsError {
				return errors.New(outcome.Text)
			}
			return answered(outcome.Result, outcome.Err)
		})}
		c.arms = append(c.arms, cold, warm)
		table := Table{Name: "ExecuteCode/language=" + language, Title: language, Group: "execute_code", Unit: nanoseconds}
		c.tables = append(c.tables, layout{Table: table, arms: []string{warm.Name, cold.Name}, prefix: language + ", "})
	}
	return c, nil
}

func answered(result *tools.Result, err error) error {
	if err == nil && result.Stdout != "42\n" {
		return fmt.Errorf("the snippet printed %q and not 42 (%s)%s", result.Stdout, result.Reason, lastLines(result.Stderr))
	}
	return err
}
