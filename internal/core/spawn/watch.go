package spawn

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A watch is a descriptor that Wait keeps an eye on beside init's socket. Most
// runs never need what it leads to, and so need no thread for it.
type watch struct {
	poll  unix.PollFd
	ready func() (again bool)
}

// Watch has Wait call ready each time that fd has one of the events, until that
// returns false or fd hangs up. ready must not call the Init. Watch is for the
// goroutine that sets the sandbox up.
func (i *Init) Watch(fd int, events int16, ready func() (again bool)) {
	i.watches = append(i.watches, watch{unix.PollFd{Fd: int32(fd), Events: events}, ready})
}

// serveWatches returns once init's socket has something to read.
func (i *Init) serveWatches() {
	for len(i.watches) > 0 {
		polls := []unix.PollFd{{Fd: int32(i.control), Events: unix.POLLIN}}
		for _, w := range i.watches {
			polls = append(polls, w.poll)
		}
		if _, err := unix.Poll(polls, -1); err != nil {
			continue // interrupted
		}
		for n, poll := range slices.Backward(polls[1:]) {
			if poll.Revents != 0 && (poll.Revents&poll.Events == 0 || !i.watches[n].ready()) {
				i.watches = slices.Delete(i.watches, n, n+1)
			}
		}
		if polls[0].Revents != 0 {
			return
		}
	}
}
