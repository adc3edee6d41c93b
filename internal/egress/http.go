package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jail/jail/internal/text"
)

// maxHeader bounds the head of a request, and of an upstream proxy's answer.
const maxHeader = 64 << 10

// A webProxy is the HTTP side of a proxy. It judges every request by itself,
// since one connection may ask for many hosts.
type webProxy struct {
	*proxyServer
	transport *http.Transport
	buffers   bufferPool
	quiet     *log.Logger // standard error is not net/http's to write to
}

// viaKey holds, in a request's context, the upstream proxy that it goes through.
type viaKey struct{}

func newWebProxy(s *proxyServer) *webProxy {
	p := &webProxy{proxyServer: s, quiet: log.New(io.Discard, "", 0)}
	p.transport = &http.Transport{
		Proxy:                  func(r *http.Request) (*url.URL, error) { return viaOf(r.Context()), nil },
		DialContext:            p.dialForRequest,
		DisableCompression:     true,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        30 * time.Second,
		ExpectContinueTimeout:  time.Second,
		TLSHandshakeTimeout:    dialTimeout,
		MaxResponseHeaderBytes: 16 * maxHeader,
	}
	return p
}

func viaOf(ctx context.Context) *url.URL {
	via, _ := ctx.Value(viaKey{}).(*url.URL)
	return via
}

func (p *webProxy) dialForRequest(ctx context.Context, _, destination string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if via := viaOf(ctx); via != nil {
		return p.dialUpstream(ctx, via)
	}
	t, err := p.parse(destination, 0)
	if err != nil {
		return nil, err
	}
	return p.direct(ctx, t)
}

// serve answers a client's requests until it leaves, or until one of them opens
// a tunnel. Then it returns the connection to join the client to.
func (p *webProxy) serve(client net.Conn) (remote net.Conn) {
	l := &oneClient{client: client, addr: client.LocalAddr(), done: make(chan struct{})}
	hijacked := false
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if hijacked {
					close(l.done)
				}
			}()
			if r.Method == http.MethodConnect {
				remote = p.connect(w, r)
			} else {
				p.forward(w, r)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if hijacked = state == http.StateHijacked; state == http.StateClosed {
				close(l.done)
			}
		},
		BaseContext:       func(net.Listener) context.Context { return p.ending },
		ReadHeaderTimeout: handshakeTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          p.quiet,
	}
	_ = server.Serve(l)
	return remote
}

func (p *webProxy) connect(w http.ResponseWriter, r *http.Request) net.Conn {
	// Not the request's context, which ends when a client half-closes.
	remote, dialErr := p.tunnel(p.ending, r.RequestURI)
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		if remote != nil {
			remote.Close()
		}
		return nil
	}
	if dialErr != nil {
		// Most clients show only the status line of a refused tunnel.
		status, message := statusOf(dialErr)
		fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\n"+
			"Content-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n", status, message, len(message)+1)
		return nil
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	defer closeOn(p.ended, remote)()
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	if len(early) > 0 {
		_, _ = remote.Write(early)
	}
	return remote
}

func (p *webProxy) forward(w http.ResponseWriter, r *http.Request) {
	scheme := r.URL.Scheme
	if scheme != "http" && scheme != "https" || r.URL.Host == "" {
		http.Error(w, "jail: this is a proxy: ask it for a whole http:// URL, or use CONNECT or SOCKS5", http.StatusBadRequest)
		return
	}
	t, err := p.parse(r.URL.Host, defaultPort(scheme))
	via := p.Upstream.forScheme(scheme, t)
	if err == nil && via != nil {
		err = p.vet(r.Context(), t)
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	if via != nil && r.Method == http.MethodTrace {
		http.Error(w, "jail: TRACE would echo the upstream proxy's credentials", http.StatusMethodNotAllowed)
		return
	}
	_ = http.NewResponseController(w).EnableFullDuplex()
	relay := httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Host, request.Out.URL.RawQuery = t.String(), r.URL.RawQuery
			request.Out.Host = strings.TrimSuffix(t.String(), fmt.Sprintf(":%d", defaultPort(scheme)))
			// A reverse proxy drops these, but here they are the client's own.
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.Header[name]; ok {
					request.Out.Header[name] = values
				}
			}
		},
		Transport:     p.transport,
		FlushInterval: -1,
		BufferPool:    &p.buffers,
		ErrorHandler:  fail,
		ErrorLog:      p.quiet,
	}
	w.Header()["Content-Type"] = nil // add no guess of ours
	relay.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), viaKey{}, via)))
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status, message := statusOf(err)
	http.Error(w, message, status)
}

// statusOf returns the status and the one line that tell a client what went wrong.
func statusOf(err error) (status int, message string) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return http.StatusForbidden, "jail: " + refused.Error()
	}
	return http.StatusBadGateway, "jail: " + text.Printable(err.Error())
}

// A oneClient is a listener with a single connection. Its second Accept fails
// once that connection has been dealt with.
type oneClient struct {
	client net.Conn
	addr   net.Addr
	done   chan struct{}
}

func (l *oneClient) Accept() (net.Conn, error) {
	if client := l.client; client != nil {
		l.client = nil
		return client, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneClient) Close() error   { return nil }
func (l *oneClient) Addr() net.Addr { return l.addr }

// A bufferPool lends buffers for bodies. With net/http's own, an eighth the
// size, a download of unknown length is much slower.
type bufferPool struct{ pool sync.Pool }

type buffer = [256 << 10]byte

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }
