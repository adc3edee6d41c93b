package jail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/core/spawn"
	"github.com/jail/jail/internal/egress"
)

// startNetwork opens the ways into and out of the sandbox. It runs before the
// launch, so that the command finds them listening.
func (s *sandbox) startNetwork() error {
	policy, n := s.plan.policy.Network, s.plan.network
	if policy.Host || len(n.rules)+len(policy.Publish) == 0 {
		return nil
	}
	if !s.host.UserNamespaces {
		s.note("without user namespaces the command gets no network at all; --net host gives it the host's")
		return nil
	}
	// A host that lacks something must show it here, not as a failure to listen.
	if err := s.init.Sync(); err != nil {
		return err
	}
	var ways []way
	if n.proxyPort != 0 {
		proxy := egress.Proxy{Rules: n.rules, Upstream: n.upstream, Denied: s.denyConnection, Inside: s.dialInside}
		ways = append(ways, way{at: netip.AddrPortFrom(egress.Localhost()[0], n.proxyPort), inside: true, serve: proxy.Serve})
	}
	for port, addrs := range n.forwarded {
		for _, addr := range addrs {
			dial := dialAny(egress.DialHost, addr, addrs, port)
			ways = append(ways, way{netip.AddrPortFrom(addr, port), true, func(l net.Listener) io.Closer { return egress.ForwardOut(l, dial) }})
		}
	}
	for i, port := range policy.Publish {
		if slices.Index(policy.Publish, port) < i {
			continue
		}
		for _, addr := range egress.Localhost() {
			dial := dialAny(s.dialInside, addr, egress.Localhost(), uint16(port.Inside))
			ways = append(ways, way{netip.AddrPortFrom(addr, uint16(port.Host)), false, func(l net.Listener) io.Closer { return egress.ForwardIn(l, dial) }})
		}
	}
	return s.open(ways)
}

// A way is a port to listen on, in the sandbox or on the host.
type way struct {
	at     netip.AddrPort
	inside bool
	serve  func(net.Listener) io.Closer
}

// An opening is a way that listens. Its closer is the listener until it is served.
type opening struct {
	way
	listener net.Listener
	closer   io.Closer
}

func (s *sandbox) open(ways []way) error {
	n := &s.plan.network
	s.whenQuiet(func(*Result) {
		var closing sync.WaitGroup // each may wait for a slow peer
		for _, o := range n.openings {
			closing.Go(func() { o.closer.Close() })
		}
		closing.Wait()
	})
	for _, w := range ways {
		l, err := s.listen(w)
		if w.at.Addr().Is6() && (errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL)) {
			continue // IPv6 is off
		} else if err != nil {
			return err
		}
		n.openings = append(n.openings, &opening{w, l, l})
	}
	return nil
}

// serveNetwork starts to accept connections. It runs after the launch, since only
// then can init make a socket on demand.
func (s *sandbox) serveNetwork() {
	for _, o := range s.plan.network.openings {
		o.closer = o.serve(o.listener)
	}
}

func (s *sandbox) listen(w way) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	if w.inside {
		config.Control = borrowSocket(w.at, func(p *spawn.Program) error {
			return errors.Join(s.init.Queue(p), s.init.Sync())
		})
	}
	l, err := config.Listen(context.Background(), "tcp", w.at.String())
	switch {
	case err == nil:
		return l, nil
	case w.inside:
		return nil, fmt.Errorf("cannot listen on %s in the sandbox: %w", w.at, cause(err))
	}
	return nil, fmt.Errorf("cannot publish on port %d of the host: %w; choose another with --publish HOST_PORT:PORT", w.at.Port(), cause(err))
}

func (s *sandbox) dialInside(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Control: borrowSocket(to, s.init.Run)}
	return dialer.DialContext(ctx, "tcp", to.String())
}

// borrowSocket returns a Control function of package net that swaps the socket
// about to be used for one that init makes, and so belongs to the sandbox's
// network.
func borrowSocket(at netip.AddrPort, run func(*spawn.Program) error) func(_, _ string, c syscall.RawConn) error {
	family := unix.AF_INET6
	if at.Addr().Is4() {
		family = unix.AF_INET
	}
	return func(_, _ string, c syscall.RawConn) (err error) {
		var borrowed *os.File
		var failure error = unix.EAFNOSUPPORT
		p := new(spawn.Program)
		p.For("make a socket in the sandbox", "")
		p.Try(func() {
			socket := p.Call(unix.SYS_SOCKET, spawn.N(family), spawn.N(unix.SOCK_STREAM|unix.SOCK_CLOEXEC), spawn.N(0))
			p.Hand(socket, func(file *os.File) { borrowed = file })
			p.Close(socket)
		}, unix.EAFNOSUPPORT)
		if err = run(p); borrowed != nil {
			defer borrowed.Close()
			err = errors.Join(err, c.Control(func(fd uintptr) {
				failure = errors.Join(unix.Dup3(int(borrowed.Fd()), int(fd), unix.O_CLOEXEC), unix.SetNonblock(int(fd), true))
			}))
		}
		return cmp.Or(err, failure)
	}
}

// dialAny dials first, and then the other addresses: a server often listens on
// only one of the two that localhost has.
func dialAny(dial egress.DialFunc, first netip.Addr, all []netip.Addr, port uint16) egress.Dialer {
	others := slices.DeleteFunc(slices.Clone(all), func(addr netip.Addr) bool { return addr == first })
	return func(ctx context.Context) (net.Conn, error) {
		return dial.First(ctx, append([]netip.Addr{first}, others...), port)
	}
}

func (s *sandbox) denyConnection(destination string, v egress.Verdict) {
	d := Denial{Kind: "connect", Target: destination, Fix: v.Fix}
	if v.Why != egress.NotListed {
		d.Detail = v.Why
	}
	s.deny(d)
}
