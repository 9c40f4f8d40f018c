package stream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/websocket"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"k8s.io/streaming/pkg/httpstream/wsstream"
)

// answerTimeout is how long a pod may go on sending after the client's end of a connection. The protocol does not tell
// a client that waits for an answer from one that has left.
const answerTimeout = 30 * time.Second

// Ports are the TCP ports of a pod.
type Ports struct {
	// Pod and UID are for error messages.
	Pod, UID string
	Dial     func(ctx context.Context, port uint16) (*net.TCPConn, error)
}

// Serve upgrades a request of the kubelet's portForward route. It returns an error only if it has sent nothing.
func (p Ports) Serve(w http.ResponseWriter, r *http.Request) error {
	w, r, done := watch(w, r)
	defer done()
	serve := func(w http.ResponseWriter, r *http.Request, options *portforward.V4Options) {
		portforward.ServePortForward(w, r, forwarder{p, r.Context()}, p.Pod, p.UID, options, idleTimeout, creationTimeout, portforward.SupportedProtocols)
	}
	if wsstream.IsWebSocketRequestWithTunnelingProtocol(r) {
		websocket.Server{Handshake: chooseTunnel, Handler: func(conn *websocket.Conn) {
			conn.PayloadType = websocket.BinaryFrame
			inner := r.Clone(r.Context())
			inner.Header = http.Header{
				httpstream.HeaderConnection: {httpstream.HeaderUpgrade}, httpstream.HeaderUpgrade: {spdy.HeaderSpdy31},
				httpstream.HeaderProtocolVersion: {portforward.ProtocolV1Name},
			}
			serve(tunnel{conn}, inner, &portforward.V4Options{})
		}}.ServeHTTP(w, r)
		return nil
	}
	options, err := portforward.NewV4Options(r)
	if err == nil {
		serve(w, r, options)
	}
	return err
}

func chooseTunnel(config *websocket.Config, _ *http.Request) error {
	for _, protocol := range config.Protocol {
		if protocol == portforward.WebsocketsSPDYTunnelingPortForwardV1 {
			config.Protocol = []string{protocol}
			return nil
		}
	}
	return websocket.ErrBadWebSocketProtocol
}

// A tunnel lets a SPDY server take over a WebSocket, whose handshake has stood in for its own.
type tunnel struct{ net.Conn }

func (tunnel) Header() http.Header { return http.Header{} }
func (tunnel) WriteHeader(int)     {}

func (t tunnel) Hijack() (net.Conn, *bufio.ReadWriter, error) { return t.Conn, buffer(t.Conn), nil }

// A forwarder keeps the request's context, since the library passes one that never ends.
type forwarder struct {
	Ports
	ctx context.Context
}

func (f forwarder) PortForward(_ context.Context, _, _ string, port int32, client io.ReadWriteCloser) error {
	discard := func() { _, _ = io.Copy(io.Discard, client) } // Unread data would hold up the client's other connections.
	pod, err := f.Dial(f.ctx, uint16(port))
	if err != nil {
		go discard()
		return err
	}
	defer pod.Close()
	defer context.AfterFunc(f.ctx, func() { pod.Close() })()
	go func() {
		_, _ = io.Copy(pod, client)
		discard()
		_, _ = pod.CloseWrite(), pod.SetReadDeadline(time.Now().Add(answerTimeout))
	}()
	_, _ = io.Copy(client, pod) // An error would make kubectl give up all of its connections for the reset of one.
	return nil
}
