package etcd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"
)

// DefaultPrefix is not Kubernetes' /registry, because the two formats have nothing in common.
const DefaultPrefix = "/pinnace"

// Config says how to reach etcd.
type Config struct {
	// Servers are the client URLs of its members.
	Servers []string
	// CAFile verifies the members. Empty means the machine's own CAs.
	CAFile string
	// CertFile and KeyFile identify this client. Empty means that it has no certificate.
	CertFile, KeyFile string
	// Prefix starts every key. Empty means DefaultPrefix.
	Prefix string
	// CompactionInterval is how much history etcd is left with. Zero means that it is never compacted.
	CompactionInterval time.Duration
}

func (c Config) layout() layout {
	return layout(strings.TrimRight(cmp.Or(c.Prefix, DefaultPrefix), "/") + "/")
}

// endpoint is a member's address, and its TLS settings or nil.
type endpoint struct {
	url, address string
	tls          *tls.Config
}

func (c Config) endpoints() ([]endpoint, error) {
	if len(c.Servers) == 0 {
		return nil, errors.New("--store etcd needs --etcd-servers: give the members' client URLs, such as https://10.0.0.1:2379,https://10.0.0.2:2379")
	}
	if c.CompactionInterval < 0 {
		return nil, fmt.Errorf("--etcd-compaction-interval %s is negative: give a duration such as 5m, or 0 for never", c.CompactionInterval)
	}
	secure, err := c.tlsConfig()
	if err != nil {
		return nil, err
	}
	var endpoints []endpoint
	for _, server := range c.Servers {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
			return nil, fmt.Errorf("--etcd-servers: entry %d is no client URL: give one such as https://10.0.0.1:2379", len(endpoints)+1)
		}
		e := endpoint{url: u.String(), address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "2379"))}
		if u.Scheme == "https" {
			e.tls = secure
		} else if c.CAFile != "" || c.CertFile != "" {
			return nil, fmt.Errorf("--etcd-servers: %s would not use the certificates that were given: write it with https://", u)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

func (c Config) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		data, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--etcd-cafile: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("--etcd-cafile %s holds no certificate: give the PEM file of the CA that signed etcd's", c.CAFile)
		}
	}
	if (c.CertFile == "") != (c.KeyFile == "") {
		return nil, errors.New("--etcd-certfile and --etcd-keyfile belong together: give both, or neither")
	}
	if c.CertFile == "" {
		return config, nil
	}
	// Each handshake reads the files, so that a renewed certificate needs no restart.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--etcd-certfile and --etcd-keyfile must be a certificate and its key, in PEM: %w", err)
		}
		return &certificate, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}

// Exposed returns the members that are reached over a network without TLS.
func (c Config) Exposed() []string {
	endpoints, _ := c.endpoints() // Connect reports what is wrong with them
	var exposed []string
	for _, e := range endpoints {
		if host, _, _ := net.SplitHostPort(e.address); e.tls == nil && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			exposed = append(exposed, e.url)
		}
	}
	return exposed
}
