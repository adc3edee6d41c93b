package doctor

import (
	"strings"
	"testing"
)

func TestTheFixForCgroupsHasCommandsOnLinesOfTheirOwn(t *testing.T) {
	for host, want := range map[cgroupHost]string{
		{uid: 7, v2: true, systemd: true}:     "\nsudo loginctl enable-linger 7",
		{uid: 7, v2: true, inContainer: true}: "\ndocker update --memory",
		{uid: 7, v2: true}:                    "\nsudo chown -R 7 /sys/fs/cgroup/jail-7\necho $$ | sudo tee /sys/fs/cgroup/jail-7/cgroup.procs",
		{uid: 0, v2: true}:                    "\nsetfattr -n user.delegate -v 1 /sys/fs/cgroup/jail-0\n",
		{uid: 7}:                              "\nsudo mount -t cgroup2",
	} {
		if got := host.fix(); !strings.Contains(got, want) {
			t.Errorf("%+v: %q lacks %q", host, got, want)
		}
	}
}
