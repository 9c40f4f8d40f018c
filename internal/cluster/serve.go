package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/proxy"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/openapi"
)

// shutdownGrace is how long Close lets requests finish.
const shutdownGrace = 200 * time.Millisecond

// Listen opens the API's port, or says how to choose another.
func Listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop the program that listens there, or choose another port with --listen (port 0 picks a free one)", address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w; give --listen as HOST:PORT with an address of this machine, such as 127.0.0.1:6443", address, err)
	}
	return listener, nil
}

func (c *Cluster) listen(context.Context) (err error) {
	if socket := c.config.Rootless.Socket; socket != nil {
		c.listener, err = net.FileListener(socket)
	} else {
		c.listener, err = Listen(c.config.Listen)
	}
	if err != nil {
		return err
	}
	c.onClose(func() error {
		_ = c.listener.Close() // the server has closed it, if it ever ran
		return nil
	})
	return nil
}

// address is where the API listens.
func (c *Cluster) address() netip.AddrPort {
	address := c.listener.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// listening is Config.Listen with the port that was chosen.
func (c *Cluster) listening() string {
	host, _, _ := net.SplitHostPort(c.config.Listen) // listen has checked it
	return net.JoinHostPort(host, strconv.Itoa(int(c.address().Port())))
}

// serviceIP is the cluster IP of the API's own Service.
func (c *Cluster) serviceIP() netip.Addr { return c.settings.ServiceCIDRs[0].Addr().Next() }

// URL is where clients on this machine reach the API.
func (c *Cluster) URL() string {
	address := c.address()
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	return "https://" + address.String()
}

func (c *Cluster) serve(ctx context.Context) error {
	api := &c.api
	api.Registry, api.Release, api.Clock, api.Log = c.registry, c.release, c.config.Clock, c.log
	api.Routes["/openapi/"] = openapi.NewHandler(c.release, func() []*kinds.Kind { return c.registry.Catalog().Kinds() })
	api.Routes[SnapshotPath] = http.HandlerFunc(c.serveSnapshots)
	c.addProxies()
	if c.store.Shared() {
		api.Outer = append(api.Outer, apiserver.CatchUp(c.registry))
	}
	c.server = &http.Server{
		Handler:           apiserver.New(*api),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(c.log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 32 * time.Second,
		ReadTimeout:       apiserver.TransferTimeout,
		WriteTimeout:      apiserver.TransferTimeout,
		IdleTimeout:       90 * time.Second,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 1000},
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert,
			GetCertificate: c.authority.ServingCertificates(c.servedNames()),
		},
	}
	c.onClose(func() error {
		grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		if c.server.Shutdown(grace) != nil {
			return c.server.Close()
		}
		return nil
	})
	c.serving.Store(true)
	c.serveOn(c.listener)
	if c.nodes.bridge != nil {
		c.serveOn(c.nodes.bridge)
	}
	return nil
}

// serveOn serves the API on a listener until Close. It may be called once serve has run.
func (c *Cluster) serveOn(listener net.Listener) {
	go func() {
		if err := c.server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			c.log.Error("the API stopped listening", "address", listener.Addr(), "error", err)
		}
	}()
}

func (c *Cluster) servedNames() []string {
	names := []string{
		"localhost", "127.0.0.1", "::1", c.serviceIP().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.config.Settings.ClusterDomain,
	}
	if names = append(names, c.config.TLSSANs...); c.advertised.IsValid() {
		names = append(names, c.advertised.Addr().String())
	}
	if c.nodes.podAPI.IsValid() {
		names = append(names, c.nodes.podAPI.Addr().String())
	}
	if host, _, _ := net.SplitHostPort(c.config.Listen); host != "" {
		names = append(names, host)
	}
	if host, err := os.Hostname(); err == nil && len(validation.IsDNS1123Subdomain(host)) == 0 {
		names = append(names, host)
	}
	return names
}

// addProxies does not verify the certificates of pods, and neither does Kubernetes.
func (c *Cluster) addProxies() {
	p := &proxy.Proxy{
		Client: c.client, Registry: c.registry, Release: c.release, Local: c.nodeHandler,
		Kubelets:  c.nodeTransports(),
		Workloads: c.newTransport(&tls.Config{InsecureSkipVerify: true}),
	}
	c.proxy = p
	streams := c.api.Streams
	streams["pods/log"], streams["pods/proxy"], streams["services/proxy"], streams["nodes/proxy"] = p.Logs, p.Pod, p.Service, p.Node
	streams["pods/exec"], streams["pods/attach"], streams["pods/portforward"] = p.Exec, p.Attach, p.PortForward
}

func (c *Cluster) newTransport(config *tls.Config) *http.Transport {
	transport := &http.Transport{
		TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second,
		DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
	}
	c.onClose(func() error {
		transport.CloseIdleConnections()
		return nil
	})
	return transport
}
