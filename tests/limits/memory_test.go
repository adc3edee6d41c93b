package limits

import (
	"testing"

	"github.com/jail/jail/internal/jailtest"
	"github.com/jail/jail/jail"
)

func TestMemoryLimitStopsTheTree(t *testing.T) {
	ways := []string{"private", "children", "tmpfs", "huge", "shared", "memfd", "sysv", "headless"}
	if emulated {
		ways = ways[:3] // the others differ only for the watchdog
	}
	for _, way := range ways {
		t.Run(way, func(t *testing.T) {
			jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
				out, r := run(w, "--memory 128M", "hog "+way+" 1024 30s || echo outlived")
				out.Exits(137).Says("128M", "--memory 256M").Omits("survived", "outlived")
				checkLimit(t, r, "memory", 128*mebibyte)
				if r.Reason != jail.ReasonMemory || r.PeakMemory < 120*mebibyte {
					t.Errorf("reason %q, peak %d", r.Reason, r.PeakMemory)
				}
				if len(r.Denials) != 1 || r.Denials[0].Kind != "limit" || r.Denials[0].Target != "memory" {
					t.Errorf("denials: %+v", r.Denials)
				}
			})
			out, _ := run(jailtest.New(t), "--memory 512M", "hog "+way+" 160 0s")
			out.OK().Says("survived")
		})
	}
}

func TestReportHasPeakMemoryAndCPUTime(t *testing.T) {
	for _, flags := range []string{"", "--memory 1G"} {
		out, r := run(jailtest.New(t), flags, "hog private 64 0s")
		out.OK()
		if r.PeakMemory < 60*mebibyte || r.PeakMemory > 100*mebibyte || r.CPU <= 0 {
			t.Errorf("%q: peak %d, %v ms of CPU", flags, r.PeakMemory, r.CPU)
		}
	}
}

func TestBeingKilledIsNotRunningOutOfMemory(t *testing.T) {
	out, r := run(jailtest.New(t), "--memory 128M", "kill -KILL $$")
	out.Exits(137).Omits("--memory 256M")
	if r.Reason != jail.ReasonSignaled {
		t.Errorf("reason %q", r.Reason)
	}
}

func TestTmpSize(t *testing.T) {
	jailtest.Each(t, func(t *testing.T, w *jailtest.World) {
		const script = `for dir in /tmp /var/tmp /dev/shm ~; do dd if=/dev/zero of=$dir/.file bs=1M count=3; done`
		out, r := run(w, "--tmp-size 8M", script)
		out.Fails().Says("No space left", "--tmp-size 16M")
		if got := r.Limits["tmp_size"]; got.Value != 8*mebibyte || got.State != jail.Held {
			t.Errorf("got %+v", got)
		}
		out, _ = run(w, "--tmp-size 16M", script)
		out.OK().Omits("jail:")
	})
}
