package join

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

// An Invitation is what `pinnace token create` prints.
type Invitation struct {
	Servers []string // each as HOST:PORT
	Token   string
	Pins    []string // of which the cluster must have one authority
}

func (i Invitation) check() error {
	for _, server := range i.Servers {
		if _, port, err := net.SplitHostPort(server); err != nil || strings.Contains(server, "/") || port == "" {
			return fmt.Errorf("%q is no server's address: give it as HOST:PORT, such as 192.168.1.10:6443", server)
		}
	}
	if i.Token == "" {
		return nil
	}
	if _, err := bootstraptoken.Parse(i.Token); err != nil {
		return fmt.Errorf("--token: %w; copy the whole command that `pinnace token create` prints", err)
	}
	if len(i.Servers) == 0 || len(i.Pins) == 0 {
		return errors.New("--token needs a server's address and --ca-hash: copy the whole command that `pinnace token create` prints")
	}
	return nil
}

// Accept makes the folder that of a node with this name. One that has joined already only notes the servers, and needs
// no token unless they refuse its certificate. The caller holds the folder.
func (i Invitation) Accept(ctx context.Context, dir datadir.Dir, node string) error {
	r, err := readRecord(dir)
	if err = errors.Join(i.check(), err); err != nil {
		return err
	}
	if len(i.Servers) > 0 {
		r.Given = i.Servers
	}
	link := newLink(dir, r, slog.New(slog.DiscardHandler))
	defer link.Close()
	if r.Certificate != "" {
		if known, _ := cert.ParseCertsPEM([]byte(r.Authorities)); i.Token != "" && len(i.pinned(known)) == 0 {
			return fmt.Errorf("%s belongs to a cluster with another certificate authority: start its node with no token, or run `pinnace reset --dir %[1]s` first", dir)
		}
		if i.Token == "" || !apierrors.IsUnauthorized(link.Probe(ctx)) {
			return r.write(dir)
		}
		r.Certificate, r.Key, r.Learned = "", "", nil
	}
	if i.Token == "" {
		return nil
	}
	r.Node = node
	return i.enrol(ctx, dir, r)
}

func (i Invitation) pinned(authorities []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(authorities, func(authority *x509.Certificate) bool { return !slices.Contains(i.Pins, membership.Pin(authority)) })
}

func (i Invitation) enrol(ctx context.Context, dir datadir.Dir, r record) error {
	authorities, err := i.discover(ctx)
	if err != nil {
		return err
	}
	// The key is kept before it is used, so that a second try is known as that of the same machine.
	if r.Authorities = string(authorities); r.Key == "" {
		key, err := keyutil.MakeEllipticPrivateKeyPEM()
		if err != nil {
			return err
		}
		r.Key = string(key)
	}
	if err := r.write(dir); err != nil {
		return err
	}
	link := newLink(dir, r, slog.New(slog.DiscardHandler))
	defer link.Close()
	config := link.RESTConfig()
	config.BearerToken = i.Token
	return link.certify(ctx, config, []byte(r.Key))
}

// discover returns the pinned authorities, in PEM. The token is shown to nobody until they are known.
func (i Invitation) discover(ctx context.Context) (_ []byte, failures error) {
	token, _ := bootstraptoken.Parse(i.Token) // check has seen it
	for _, server := range i.Servers {
		info, err := fetchClusterInfo(ctx, server)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", server, err))
			continue
		}
		authorities, _ := membership.Authorities(info.Data)
		if authorities = i.pinned(authorities); len(authorities) == 0 {
			return nil, fmt.Errorf("the certificate authority of %s does not match --ca-hash: it is another cluster, or someone in between; check the address", server)
		}
		if !token.Signed(info.Data) {
			return nil, fmt.Errorf("%s does not know the token, which may have expired: get a new one with `pinnace token create`", server)
		}
		return cert.EncodeCertificates(authorities...)
	}
	return nil, fmt.Errorf("cannot reach the cluster: %w", failures)
}

func fetchClusterInfo(ctx context.Context, server string) (info corev1.ConfigMap, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+server+"/api/v1/namespaces/kube-public/configmaps/"+bootstraptoken.ClusterInfo, nil)
	if err != nil {
		return info, err
	}
	// Nothing secret is sent, and the answer counts only as far as it matches a pin.
	unverified := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: unverified, Timeout: 15 * time.Second}).Do(request)
	if err != nil {
		return info, fmt.Errorf("%w; check that the server runs, with a --listen address that this machine can reach", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return info, fmt.Errorf("it answers %s to a request for cluster-info, which anonymous callers must be able to read", response.Status)
	}
	return info, json.NewDecoder(io.LimitReader(response.Body, 2<<20)).Decode(&info)
}
