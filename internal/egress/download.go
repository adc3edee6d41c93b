package egress

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
)

// largeBody is the size from which sparing two copies is worth a connection.
const largeBody = 4 << 20

// A download takes a large body of known length away from net/http, so that it
// moves inside the kernel as a tunnel's data does. Only the connection to the
// server is used up: the client's next request is judged like any other.
type download struct {
	source net.Conn // the transport's connection
	rest   net.Conn // its socket, once taken over
	size   int64    // of what is still to come from rest
}

// watch returns a context for the request whose answer may be taken over.
func (d *download) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { d.source = info.Conn },
	})
}

// takeOver cuts a large response's body down to what has been read already.
func (d *download) takeOver(response *http.Response) error {
	tcp, plain := d.source.(*net.TCPConn)
	content := response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent
	if r := response.Request; !plain || !content || response.ContentLength < largeBody || r.Method != http.MethodGet || r.ContentLength != 0 {
		return nil
	}
	if d.rest = duplicate(tcp); d.rest == nil {
		return nil
	}
	tcp.Close() // so the body ends where the transport's buffer does
	early, _ := io.ReadAll(response.Body)
	response.Body.Close()
	response.Body, d.size = io.NopCloser(bytes.NewReader(early)), response.ContentLength-int64(len(early))
	return nil
}

// finish sends the rest of the body. If that falls short, net/http closes the
// client's connection.
func (d *download) finish(ctx context.Context, w http.ResponseWriter) {
	if d.rest != nil {
		defer closeOn(ctx, d.rest)()
		_, _ = io.CopyN(w, d.rest, d.size)
	}
}

func (d *download) close() {
	if d.rest != nil {
		d.rest.Close()
	}
}

// duplicate returns a second handle on a socket, or nil.
func duplicate(tcp *net.TCPConn) net.Conn {
	file, err := tcp.File()
	if err != nil {
		return nil
	}
	defer file.Close()
	conn, _ := net.FileConn(file)
	return conn
}
