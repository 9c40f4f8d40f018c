package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"sync"
	"time"
)

// renewing returns a function that issues a certificate when first asked, and a new one at half its life, or if
// the clock is set back to before its start.
func renewing(issue func() (Credentials, error)) func() (*tls.Certificate, error) {
	var mu sync.Mutex
	var current *tls.Certificate
	return func() (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if current != nil && time.Until(current.Leaf.NotAfter) > leafLifetime/2 && time.Now().After(current.Leaf.NotBefore) {
			return current, nil
		}
		credentials, err := issue()
		if err != nil {
			return nil, err
		}
		certificate, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
		if err != nil {
			return nil, err
		}
		current = &certificate
		return current, nil
	}
}

// ClientCertificate returns a function that always gives a valid certificate for a user.
func (a *Authority) ClientCertificate(user string, groups ...string) func() (*tls.Certificate, error) {
	return renewing(func() (Credentials, error) { return a.IssueClient(user, groups...) })
}

// ServingCertificates returns a function for tls.Config.GetCertificate. A certificate covers the given names and
// addresses, and the local address that its client connected to.
func (a *Authority) ServingCertificates(hosts []string) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var byAddress sync.Map
	return func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		local, _ := netip.ParseAddrPort(hello.Conn.LocalAddr().String())
		address := local.Addr().Unmap().WithZone("")
		certificate, _ := byAddress.LoadOrStore(address, renewing(func() (Credentials, error) { return a.issueServing(address, hosts) }))
		return certificate.(func() (*tls.Certificate, error))()
	}
}

func (a *Authority) issueServing(address netip.Addr, hosts []string) (Credentials, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "kube-apiserver"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if address.IsValid() {
		template.IPAddresses = []net.IP{address.AsSlice()}
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.issue(template)
}
