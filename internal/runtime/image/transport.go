package image

import (
	"errors"
	"net/http"
	"net/netip"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// transport carries the requests of a pull from one source, by way of the proxy that the environment names.
type transport struct {
	from source
	// registry is the one in the image's name.
	registry string
	// own has the source's TLS settings, and other the machine's, for token servers and redirects.
	own, other http.RoundTripper
}

func (r Registries) transport(from source, registry string) (t transport, closeIdle func()) {
	own, other := remote.DefaultTransport.(*http.Transport).Clone(), remote.DefaultTransport.(*http.Transport).Clone()
	if config := r.tls[from.host]; config != nil {
		own.TLSClientConfig, other.TLSClientConfig = config.Clone(), config.Clone()
		other.TLSClientConfig.InsecureSkipVerify, other.TLSClientConfig.Certificates = false, nil
	}
	return transport{from: from, registry: registry, own: own, other: other}, func() {
		own.CloseIdleConnections()
		other.CloseIdleConnections()
	}
}

// RoundTrip refuses the plain HTTP that the registry library would try on private networks, unless it was asked for.
func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	toSource := r.URL.Host == t.from.host
	switch {
	case toSource && t.from.plainHTTP:
		r = r.Clone(r.Context())
		r.URL.Scheme = "http"
	case r.URL.Scheme != "https" && !isLoopback(r.URL.Hostname()):
		return nil, errors.New("plain HTTP is allowed only to loopback: give the registry a certificate, or an http:// endpoint in --registry-config")
	}
	if !toSource {
		return t.other.RoundTrip(r)
	}
	if t.from.host != t.registry && r.URL.RawQuery == "" {
		r = r.Clone(r.Context())
		r.URL.RawQuery = "ns=" + t.registry // by which a mirror of several registries tells them apart
	}
	return t.own.RoundTrip(r)
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
