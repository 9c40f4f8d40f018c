package proxy

import (
	"context"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/url"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
)

const (
	binaryProtocol = "binary.k8s.io"
	base64Protocol = "base64.binary.k8s.io"
)

// sendLogOverWebSocket is for browsers and dashboards. The node itself is asked over plain HTTP.
func (p *Proxy) sendLogOverWebSocket(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, path string, query url.Values) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	plain := r.Clone(ctx)
	plain.Header = http.Header{}
	read := func(options url.Values, to io.Writer) error {
		return p.askAgent(bodyWriter{to, http.Header{}}, plain, pod, "log", &url.URL{Path: path, RawQuery: options.Encode()})
	}
	// A refusal can be a Status only before the handshake, so one byte is asked for first.
	trial := maps.Clone(query)
	trial.Del("follow")
	trial.Set("limitBytes", "1")
	if err := read(trial, io.Discard); err != nil {
		return err
	}
	websocket.Server{Handshake: chooseLogProtocol, Handler: func(socket *websocket.Conn) {
		go func() {
			_, _ = io.Copy(io.Discard, socket) // returns when the client closes
			cancel()
		}()
		var out io.Writer = base64Frames{socket}
		if chosen := socket.Config().Protocol; len(chosen) == 0 || chosen[0] == binaryProtocol {
			out, socket.PayloadType = socket, websocket.BinaryFrame
		}
		if _, err := out.Write(nil); err == nil { // Kubernetes begins with an empty message.
			_ = read(query, out) // from here on, a failure can only end the stream
		}
	}}.ServeHTTP(w, r)
	return nil
}

func chooseLogProtocol(config *websocket.Config, _ *http.Request) error {
	for _, offered := range config.Protocol {
		if offered == binaryProtocol || offered == base64Protocol {
			config.Protocol = []string{offered}
			return nil
		}
	}
	if len(config.Protocol) > 0 {
		return websocket.ErrBadWebSocketProtocol
	}
	return nil
}

// bodyWriter keeps nothing of an answer but its body.
type bodyWriter struct {
	io.Writer
	header http.Header
}

func (b bodyWriter) Header() http.Header { return b.header }

func (bodyWriter) WriteHeader(int) {}

// base64Frames encodes each write as a message of its own.
type base64Frames struct{ socket io.Writer }

func (f base64Frames) Write(data []byte) (int, error) {
	_, err := f.socket.Write(base64.StdEncoding.AppendEncode(nil, data))
	return len(data), err
}
