package aggregator

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

// The headers in which a request names its user to an aggregated server.
const (
	UserHeader        = "X-Remote-User"
	GroupHeader       = "X-Remote-Group"
	ExtraHeaderPrefix = "X-Remote-Extra-"
)

// Filter passes on the authorized requests for versions that other servers provide.
func (a *Aggregator) Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if remote := a.remoteAt(strings.TrimPrefix(r.URL.Path, "/openapi/v3")); remote != nil {
			a.forward(w, r, remote)
		} else if r.URL.Path == "/openapi/v3" && len(a.all()) > 0 {
			a.serveOpenAPIIndex(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (a *Aggregator) remoteAt(path string) *remote {
	rest, ok := strings.CutPrefix(path, "/apis/")
	if !ok {
		return nil
	}
	group, rest, _ := strings.Cut(rest, "/")
	version, _, _ := strings.Cut(rest, "/")
	return a.lookup(nameOf(schema.GroupVersion{Group: group, Version: version}))
}

func (a *Aggregator) locate(r *remote) (*url.URL, error) {
	return a.Resolver.ResolveEndpoint(r.spec.Service.Namespace, r.spec.Service.Name, portOf(r.spec.Service))
}

func (a *Aggregator) forward(w http.ResponseWriter, r *http.Request, remote *remote) {
	target, err := a.locate(remote)
	if err != nil || remote.version.Stale {
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
		return
	}
	caller, _ := request.UserFrom(r.Context())
	proxy := httputil.ReverseProxy{
		Transport: remote.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.SetXForwarded()
			vouchFor(p.Out.Header, caller)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode/100 == 3 && response.Header.Get("Location") != "" {
				return errRedirect
			}
			w.Header().Del("Cache-Control")
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "error trying to reach service: "+err.Error(), http.StatusServiceUnavailable)
		},
	}
	proxy.ServeHTTP(w, r)
}

// errRedirect keeps an aggregated server from sending clients, and their credentials, elsewhere.
var errRedirect = errors.New("the backend attempted to redirect this request, which is not permitted")

// vouchFor replaces whatever the client claimed.
func vouchFor(header http.Header, caller user.Info) {
	for name := range header {
		if strings.HasPrefix(name, "X-Remote-") {
			header.Del(name)
		}
	}
	header.Set(UserHeader, caller.GetName())
	for _, group := range caller.GetGroups() {
		header.Add(GroupHeader, group)
	}
	for key, values := range caller.GetExtra() {
		for _, value := range values {
			header.Add(ExtraHeaderPrefix+strings.ReplaceAll(url.QueryEscape(key), "+", "%20"), value)
		}
	}
}

func (a *Aggregator) newTransport(spec apiregistrationv1.APIServiceSpec) *http.Transport {
	config := &tls.Config{
		ServerName: spec.Service.Name + "." + spec.Service.Namespace + ".svc", InsecureSkipVerify: spec.InsecureSkipTLSVerify,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return a.Identity() },
	}
	if len(spec.CABundle) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(spec.CABundle) // a bad bundle trusts nobody, which the condition then shows
	}
	return &http.Transport{
		TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second, MaxIdleConnsPerHost: 25,
		DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
	}
}
