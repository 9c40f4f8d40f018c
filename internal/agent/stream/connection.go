// Package stream speaks the protocols of exec, attach and port-forward, over WebSocket and SPDY.
package stream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"
)

const (
	idleTimeout     = 4 * time.Hour
	creationTimeout = 30 * time.Second
	// lingerTimeout is how long a client has to read the last of its data.
	lingerTimeout = 2 * time.Minute
)

// watch makes a request's context end with its connection, which net/http does not do once that is hijacked, and the
// connection end with the context. The caller defers done.
func watch(w http.ResponseWriter, r *http.Request) (_ http.ResponseWriter, _ *http.Request, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	c := &connection{lost: cancel}
	watched := &watcher{ResponseWriter: w, ctx: r.Context(), conn: c, release: func() bool { return false }}
	// The WebSocket library would log input that arrives after a command's exit as an error.
	return watched, r.WithContext(klog.NewContext(ctx, klog.Logger{})), func() {
		if watched.release() {
			c.Close()
		}
		cancel()
	}
}

type watcher struct {
	http.ResponseWriter
	ctx     context.Context
	conn    *connection
	release func() bool
}

func (w *watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	w.conn.Conn, w.conn.early = conn, early
	w.release = context.AfterFunc(w.ctx, func() { conn.Close() })
	return w.conn, buffer(w.conn), nil
}

func buffer(conn net.Conn) *bufio.ReadWriter {
	return bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
}

type connection struct {
	net.Conn
	early  []byte // arrived with the request
	lost   func()
	closed atomic.Bool
}

// Read reports any failure as the end, since the libraries log all others, and a client may leave as it likes.
func (c *connection) Read(data []byte) (int, error) {
	if n := copy(data, c.early); n > 0 {
		c.early = c.early[n:]
		return n, nil
	}
	n, err := c.Conn.Read(data)
	if c.closed.Load() {
		return 0, io.EOF
	}
	if err != nil {
		c.lost()
		return n, io.EOF
	}
	return n, nil
}

func (c *connection) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if err != nil {
		c.lost()
	}
	return n, err
}

// Close lets the client close first. Otherwise its next ping would reset the connection, with output still unsent.
func (c *connection) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.lost()
	limit := time.AfterFunc(lingerTimeout, func() { c.Conn.Close() })
	go func() {
		defer limit.Stop()
		defer c.Conn.Close()
		if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // It times out on a client that is far behind, which has been told the end anyway.
		}
		_, _ = io.Copy(io.Discard, c.Conn)
	}()
	return nil
}
