// Command reach tries one thing that a shell cannot, and exits 0 if it worked.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	if err := try(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "reach:", err)
		os.Exit(1)
	}
}

func try(action string, args []string) error {
	number, _ := strconv.Atoi(append(args, "")[0])
	switch action {
	case "send":
		return send(args[0], args[1])
	case "serve": // and connect to itself
		listener, err := net.Listen(args[0], args[1])
		if err != nil {
			return err
		}
		defer listener.Close()
		return send(args[0], listener.Addr().String())
	case "trace":
		return unix.PtraceSeize(number)
	case "trace-child":
		child := exec.Command("sleep", "60")
		if err := child.Start(); err != nil {
			return err
		}
		return errors.Join(unix.PtraceSeize(child.Process.Pid), child.Process.Kill())
	case "attach": // to System V shared memory
		_, err := unix.SysvShmAttach(number, 0, unix.SHM_RDONLY)
		return err
	case "limit": // sets a process's limit on open files to what it is
		var limit unix.Rlimit
		if err := unix.Prlimit(number, unix.RLIMIT_NOFILE, nil, &limit); err != nil {
			return err
		}
		return unix.Prlimit(number, unix.RLIMIT_NOFILE, &limit, nil)
	case "rename": // which mv would turn into a copy
		return os.Rename(args[0], args[1])
	case "truncate":
		return os.Truncate(args[0], 0)
	}
	return errors.New("unknown action")
}

func send(network, address string) error {
	dialer := net.Dialer{Timeout: 10 * time.Second}
	if network == "mptcp" {
		network = "tcp"
		dialer.SetMultipathTCP(true)
	}
	conn, err := dialer.Dial(network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write([]byte("hello"))
	return err
}
