package join

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

const (
	// serverName is in the certificate of every server, whatever its address.
	serverName = "kubernetes.default.svc"
	// patience is how long a server may take to accept a connection, or to answer a ping on a quiet one.
	patience = 3 * time.Second
)

// A Link leads to whichever server answers.
type Link struct {
	dir         datadir.Dir
	log         *slog.Logger
	pool        atomic.Pointer[pool]
	connections *connrotation.ConnectionTracker
	checking    sync.Mutex // held while the server in use is asked whether it is ready

	mu        sync.Mutex
	record    record
	current   string     // the server that is tried first
	local     netip.Addr // from which it was last reached
	cutOff    bool
	followers []func()
}

// Open returns the link of a folder that has joined. It connects on first use.
func Open(dir datadir.Dir, log *slog.Logger) (*Link, error) {
	r, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	if r.Certificate == "" {
		return nil, fmt.Errorf("%s %w: run the command that `pinnace token create` prints on a server", dir, ErrNotJoined)
	}
	return newLink(dir, r, log), nil
}

func newLink(dir datadir.Dir, r record, log *slog.Logger) *Link {
	l := &Link{dir: dir, log: log, record: r, connections: connrotation.NewConnectionTracker()}
	l.pool.Store(l.newPool())
	return l
}

// pool is the connections that were made with one certificate.
type pool struct {
	*http.Transport
	connections *connrotation.ConnectionTracker
}

func (l *Link) newPool() *pool {
	own := connrotation.NewConnectionTracker()
	dialer := connrotation.NewDialerWithTracker(connrotation.NewDialerWithTracker((&net.Dialer{Timeout: patience}).DialContext, l.connections).DialContext, own)
	return &pool{connections: own, Transport: &http.Transport{
		DialTLSContext:    func(ctx context.Context, _, _ string) (net.Conn, error) { return l.dial(ctx, dialer) },
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: patience, PingTimeout: patience},
	}}
}

// reconnect sends later requests over new connections, and gives those under way time to finish.
func (l *Link) reconnect() { time.AfterFunc(3*patience, l.pool.Swap(l.newPool()).connections.CloseAll) }

// Close ends all connections. A later request makes a new one.
func (l *Link) Close() { l.connections.CloseAll() }

func (l *Link) read() record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record
}

// change takes effect only once it is on the disk.
func (l *Link) change(edit func(*record)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed := l.record
	edit(&changed)
	if err := changed.write(l.dir); err != nil {
		return fmt.Errorf("cannot keep the node's credentials: %w", err)
	}
	l.record = changed
	return nil
}

// Node is the name under which the machine has joined.
func (l *Link) Node() string { return l.read().Node }

// Authorities are the cluster's, in PEM.
func (l *Link) Authorities() []byte { return []byte(l.read().Authorities) }

// Certificate is the node's. The node also shows it to callers of its own API.
func (l *Link) Certificate() (*tls.Certificate, error) {
	pair, err := l.read().keyPair()
	return &pair, err
}

// Route returns the server that was last reached, and the address of this machine on the way there.
func (l *Link) Route() (server string, local netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current, l.local
}

// FollowRoute reports, until ctx ends, that a server was reached after none had been, or by another route.
func (l *Link) FollowRoute(ctx context.Context, changed func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followers = append(l.followers, func() {
		if ctx.Err() == nil {
			changed()
		}
	})
}

// RESTConfig is for clients that act as the node.
func (l *Link) RESTConfig() *rest.Config {
	return &rest.Config{Host: "https://" + serverName, Transport: l, QPS: -1}
}

// candidates begins with the server in use, and goes round from there.
func (l *Link) candidates() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.record.servers()
	i := max(slices.Index(all, l.current), 0)
	return slices.Concat(all[i:], all[:i])
}

func (l *Link) dial(ctx context.Context, dialer *connrotation.Dialer) (_ net.Conn, failures error) {
	r := l.read()
	config := &tls.Config{ServerName: serverName, RootCAs: x509.NewCertPool(), NextProtos: []string{"h2"}, MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM([]byte(r.Authorities))
	if pair, err := r.keyPair(); err == nil {
		config.Certificates = []tls.Certificate{pair}
	}
	for _, server := range l.candidates() {
		conn, err := dialOne(ctx, dialer, server, config)
		if err == nil {
			l.reached(server, conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
			return conn, nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %w", server, err))
	}
	l.lost(failures)
	return nil, fmt.Errorf("no server answers: %w", failures)
}

func dialOne(ctx context.Context, dialer *connrotation.Dialer, server string, config *tls.Config) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	defer cancel()
	plain, err := dialer.DialContext(ctx, "tcp", server)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	return conn, nil
}

func (l *Link) reached(server string, local netip.Addr) {
	l.mu.Lock()
	moved, followers := l.cutOff || l.current != server || l.local != local, l.followers
	l.current, l.local, l.cutOff = server, local, false
	l.mu.Unlock()
	if moved {
		l.log.Info("connected", "server", server)
		for _, follower := range followers {
			follower()
		}
	}
}

func (l *Link) lost(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.cutOff {
		l.log.Warn("no server answers; the pods keep running", "error", cause)
	}
	l.cutOff = true
}

// RoundTrip leaves a server that still answers but cannot work, as when it has lost etcd.
func (l *Link) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.pool.Load().RoundTrip(request)
	failed := errors.Is(err, context.DeadlineExceeded) || err == nil && response.StatusCode >= http.StatusInternalServerError
	if failed && len(l.candidates()) > 1 && l.checking.TryLock() {
		defer l.checking.Unlock()
		if !l.ready(context.WithoutCancel(request.Context())) {
			l.moveOn()
		}
	}
	return response, err
}

func (l *Link) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+serverName+"/readyz", nil)
	if err != nil {
		return false
	}
	response, err := l.pool.Load().RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusInternalServerError
}

func (l *Link) moveOn() {
	all := l.candidates()
	l.log.Warn("leaving a server that is not ready", "server", all[0])
	l.mu.Lock()
	l.current, l.cutOff = all[1%len(all)], true
	l.mu.Unlock()
	l.Close()
}
