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

// ServingCertificates returns a function for tls.Config.GetCertificate. A certificate covers the given names and
// addresses, and the local address that its client connected to. It is renewed at half its life.
func (a *Authority) ServingCertificates(hosts []string) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var mu sync.Mutex
	issued := map[netip.Addr]*tls.Certificate{}
	return func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		local, _ := netip.ParseAddrPort(hello.Conn.LocalAddr().String())
		address := local.Addr().Unmap().WithZone("")
		mu.Lock()
		defer mu.Unlock()
		if known := issued[address]; known != nil && time.Until(known.Leaf.NotAfter) > leafLifetime/2 {
			return known, nil
		}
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
		credentials, err := a.issue(template)
		if err != nil {
			return nil, err
		}
		certificate, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
		if err != nil {
			return nil, err
		}
		issued[address] = &certificate
		return &certificate, nil
	}
}
