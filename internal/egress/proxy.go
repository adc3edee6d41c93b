package egress

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"time"
)

// handshakeTimeout is how long a client may take to say where it wants to go.
const handshakeTimeout = time.Minute

// A Proxy speaks HTTP, CONNECT and SOCKS5 on one port, and connects only to
// what its rules allow.
type Proxy struct {
	Rules []Rule
	// Upstream is the proxy that the host itself is behind, if any.
	Upstream Upstream
	// Denied, if set, hears of each refusal, from any goroutine. The destination
	// comes from the client and may hold any bytes.
	Denied func(destination string, v Verdict)
	// Inside, if set, connects to a port of the sandbox's own loopback, for
	// clients that send even such traffic to their proxy.
	Inside DialFunc

	// Resolve and Dial stand in for the host's resolver and network when set.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial    DialFunc
}

// A DialFunc opens a TCP connection to an address.
type DialFunc func(context.Context, netip.AddrPort) (net.Conn, error)

// Serve serves l in the background. Closing the result closes l, and returns
// when no connection is left.
func (p Proxy) Serve(l net.Listener) io.Closer {
	if p.Resolve == nil {
		p.Resolve = resolveOnHost
	}
	if p.Dial == nil {
		p.Dial = DialHost
	}
	s := &proxyServer{Proxy: p, server: newServer(l)}
	s.web = newWebProxy(s)
	s.start(s.handle)
	return s
}

type proxyServer struct {
	Proxy
	*server
	web *webProxy
}

func (s *proxyServer) Close() error {
	defer s.web.transport.CloseIdleConnections()
	return s.server.Close()
}

// handle tells the protocols apart by their first byte.
func (s *proxyServer) handle(conn net.Conn) {
	stop := closeOn(s.ending, conn)
	defer stop()
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		return
	}
	var remote net.Conn
	switch first[0] {
	case socksVersion:
		remote = s.socks(conn)
	case 4: // an older SOCKS, whose clients would wait for ever on an HTTP server
	default:
		_ = conn.SetDeadline(time.Time{})
		remote = s.web.serve(&prefixedConn{conn, io.MultiReader(bytes.NewReader(first), conn)})
	}
	if remote != nil {
		stop()
		_ = conn.SetDeadline(time.Time{})
		s.relay(conn, remote)
	}
}

// A prefixedConn gives back bytes that were already read from it.
type prefixedConn struct {
	net.Conn
	reader io.Reader
}

func (c *prefixedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }

// CloseWrite lets net/http get an answer through before it closes a connection
// whose request it has not read to the end.
func (c *prefixedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
