package spawn

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (i *Init) sendProgram(kind int32, p *Program) (id int, err error) {
	if len(p.files) > MaxFiles {
		return 0, fmt.Errorf("cannot pass more than %d files to a command", MaxFiles)
	}
	i.mu.Lock()
	i.lastID++
	id = i.lastID
	i.programs[id] = p
	i.mu.Unlock()
	holder, size, err := p.store(id)
	if err != nil {
		return id, err
	}
	defer unix.Close(holder)
	return id, i.send(order{kind: kind, arg: int32(size)}, append(p.files, holder)...)
}

func (i *Init) send(o order, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for i.control >= 0 {
		switch err := unix.Sendmsg(i.control, bytesOf([]order{o}), rights, nil, unix.MSG_NOSIGNAL); {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
			return ErrEnded
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("sendmsg", err)
		}
	}
	return ErrEnded
}

// receiveUntilDone handles reports up to the next answer. It returns false once
// there will be no more.
func (i *Init) receiveUntilDone() (value int32, done bool) {
	var r report
	rights := make([]byte, unix.CmsgSpace(4))
	for i.exit == nil {
		if i.waiting {
			i.serveWatches()
		}
		n, rightsSize, _, _, err := unix.Recvmsg(i.control, bytesOf(unsafe.Slice(&r, 1)), rights, unix.MSG_CMSG_CLOEXEC)
		// Init's leaving an order unread is reported once, ahead of its last words.
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNRESET) {
			continue
		}
		if n <= 0 {
			break
		}
		switch r.kind {
		case reportDone:
			return r.value, true
		case reportFailed:
			i.fail(i.stepError(r))
		case reportFile:
			i.takeFile(r, rights[:rightsSize])
		case reportStopped:
			select {
			case i.stops <- struct{}{}:
			default:
			}
		case reportExited:
			i.exit = &Exit{unix.WaitStatus(r.value), r.errno != 0, int(r.leftover), r.usage}
		}
	}
	return 0, false
}

func (i *Init) fail(err error) {
	if i.failure == nil {
		i.failure = err
	}
}

func (i *Init) program(id int32) *Program {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.programs[int(id)]
}

func (i *Init) stepError(r report) error {
	l := label{action: actionSetUp}
	switch p := i.program(r.program); {
	case r.value == stepNamespaces:
		l.action = ActionNamespaces
	case r.value == stepExec:
		l.action = ActionExec
	case r.value >= 0 && p != nil:
		l = p.labelOf(int(r.value))
	}
	return &StepError{l.action, l.object, unix.Errno(r.errno)}
}

func (i *Init) takeFile(r report, rights []byte) {
	messages, _ := unix.ParseSocketControlMessage(rights)
	if len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			i.program(r.program).takers[r.value](os.NewFile(uintptr(fds[0]), "sandbox"))
			return
		}
	}
	i.fail(&StepError{Action: "receive a file from the sandbox", Errno: unix.EMFILE})
}
