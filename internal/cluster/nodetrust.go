package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

// nodeCaller is the user as which the server calls the APIs of nodes.
const nodeCaller = "kube-apiserver-kubelet-client"

// nodeTransports verifies the nodes that say that they have the cluster's certificate. Of the others, such as real
// kubelets, it asks none, and by default neither does Kubernetes.
func (c *Cluster) nodeTransports() func(*corev1.Node) http.RoundTripper {
	identity := c.authority.ClientCertificate(nodeCaller)
	var mu sync.Mutex
	transports := map[string]http.RoundTripper{} // by the name to verify, or "" for none
	return func(node *corev1.Node) http.RoundTripper {
		config := &tls.Config{InsecureSkipVerify: true, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return identity() }}
		var name string
		if node.Annotations[membership.CertifiedAnnotation] == "true" {
			name = node.Name
			config.VerifyConnection = func(state tls.ConnectionState) error {
				return verifyNode(state.PeerCertificates[0], name, c.authority.Pool())
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if transports[name] == nil {
			transports[name] = c.newTransport(config)
		}
		return transports[name]
	}
}

// verifyNode takes a joined node's client certificate, or the serving certificate of a server that is also the node.
// Joined nodes get no serving certificates, with which one could pose as a server.
func verifyNode(certificate *x509.Certificate, name string, authorities *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: authorities, DNSName: name}
	if certificate.Subject.CommonName == client.NodeIdentity(name).User && slices.Contains(certificate.Subject.Organization, user.NodesGroup) {
		options = x509.VerifyOptions{Roots: authorities, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	}
	if _, err := certificate.Verify(options); err != nil {
		return fmt.Errorf("the machine at that address is not node %s: %w", name, err)
	}
	return nil
}

// nodeCredentials are whom this machine's node lets in, and what it shows them.
func (c *Cluster) nodeCredentials(name string) (authorities func() []byte, certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)) {
	if c.link != nil {
		return c.link.Authorities, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.link.Certificate() }
	}
	return func() []byte { return c.clientCAs }, c.authority.ServingCertificates([]string{name, "localhost"})
}
