// Command delegate hands a cgroup to root and to the tests' ordinary user, as
// systemd would. busybox cannot set the attribute that marks it.
package main

import (
	"errors"
	"log"
	"os"
	"syscall"

	"github.com/jail/jail/internal/jailtest"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: delegate CGROUP")
	}
	err := syscall.Setxattr(os.Args[1], "user.delegate", []byte("1"), 0)
	for _, name := range []string{"", "/cgroup.procs", "/cgroup.subtree_control"} {
		err = errors.Join(err, os.Chown(os.Args[1]+name, jailtest.OrdinaryUser, jailtest.OrdinaryGroup))
	}
	if err != nil {
		log.Fatal(err)
	}
}
