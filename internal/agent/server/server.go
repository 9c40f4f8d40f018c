// Package server serves a node's routes on a port of their own, as the kubelet does. It knows the API server only
// through the client interface, so the node may be on another machine.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Config describes the node and whom it trusts.
type Config struct {
	Node     string
	IP       netip.Addr
	Settings *nodeconfig.Settings
	Client   client.Interface // the node derives its own identity from it
	Release  *release.Release
	Log      *slog.Logger
	// ClientCAs, in PEM, and Certificate are used unless the settings name files.
	ClientCAs   func() []byte
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

// Server is a node's listeners.
type Server struct {
	guard     *guard
	https     *http.Server
	listeners []net.Listener
	// healthz has no TLS and no guard. Its listener is nil unless the settings ask for one.
	healthz         *http.Server
	healthzListener net.Listener
}

// Listen takes the ports, so that the node can publish its own. Callers wait until Serve.
func Listen(config Config) (*Server, error) {
	newServer := func() *http.Server {
		return &http.Server{
			ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug), ReadHeaderTimeout: 32 * time.Second, IdleTimeout: 90 * time.Second,
			ReadTimeout: time.Minute, // no route takes a body, but the server waits for one that was announced
		}
	}
	s, settings := &Server{https: newServer(), healthz: newServer()}, config.Settings
	var err error
	if s.guard, err = newGuard(config); err != nil {
		return nil, err
	}
	if s.https.TLSConfig, err = tlsConfig(config); err != nil {
		return nil, err
	}
	if *settings.EnableServer {
		err = s.listen(config)
	}
	if port := *settings.HealthzPort; err == nil && settings.Stated("healthzPort") && port != 0 {
		s.healthzListener, err = listen(netip.MustParseAddr(settings.HealthzBindAddress), port)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot serve the node's API: %w; change that address or port in the kubelet configuration", err), s.Close())
	}
	return s, nil
}

// listen insists on an address or port only if the user chose it.
func (s *Server) listen(config Config) error {
	settings, address := config.Settings, config.IP
	if settings.Stated("address") {
		address = netip.MustParseAddr(settings.Address)
	}
	listener, err := listen(address, settings.Port)
	if err != nil && !settings.Stated("port") {
		listener, err = listen(address, 0)
	}
	if err != nil {
		return err
	}
	s.listeners = append(s.listeners, listener)
	if !settings.Stated("address") {
		if loopback, err := listen(netip.AddrFrom4([4]byte{127, 0, 0, 1}), s.Port()); err == nil {
			s.listeners = append(s.listeners, loopback)
		}
	}
	return nil
}

func listen(address netip.Addr, port int32) (net.Listener, error) {
	return net.Listen("tcp", netip.AddrPortFrom(address, uint16(port)).String())
}

// Port is 0 if the settings turn the server off.
func (s *Server) Port() int32 {
	if len(s.listeners) == 0 {
		return 0
	}
	return int32(s.listeners[0].Addr().(*net.TCPAddr).Port)
}

// Serve answers with the node's routes until Close. Requests, and the streams that they become, end with ctx.
func (s *Server) Serve(ctx context.Context, routes http.Handler) {
	report := func(err error) {
		if !errors.Is(err, http.ErrServerClosed) {
			s.guard.Log.Error("the node's API stopped listening", "error", err)
		}
	}
	s.https.Handler, s.https.BaseContext = s.guard.protect(routes), func(net.Listener) context.Context { return ctx }
	for _, listener := range s.listeners {
		go func() { report(s.https.ServeTLS(listener, "", "")) }()
	}
	if s.healthzListener != nil {
		mux := http.NewServeMux()
		mux.Handle("/healthz", routes)
		s.healthz.Handler = mux
		go func() { report(s.healthz.Serve(s.healthzListener)) }()
	}
}

// Close frees the ports and ends the connections.
func (s *Server) Close() error {
	err := errors.Join(s.https.Close(), s.healthz.Close())
	for _, listener := range append(s.listeners, s.healthzListener) {
		if listener != nil {
			_ = listener.Close() // its server has closed it, if that ever ran
		}
	}
	return err
}
