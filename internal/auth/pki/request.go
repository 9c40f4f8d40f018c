package pki

import (
	"crypto/rand"
	"crypto/x509"
	"time"
)

// ParseRequest reads a certificate request in PEM.
func ParseRequest(text []byte) (*x509.CertificateRequest, error) {
	return parsePEM(text, x509.ParseCertificateRequest)
}

// ParseCertificate reads the first certificate in PEM.
func ParseCertificate(text []byte) (*x509.Certificate, error) {
	return parsePEM(text, x509.ParseCertificate)
}

const signedBackdating = 5 * time.Minute

// SignedAt is when Sign made a certificate.
func SignedAt(certificate *x509.Certificate) time.Time {
	return certificate.NotBefore.Add(signedBackdating)
}

// Sign certifies a request's key, subject and names, and none of its other extensions. The lifetime is a year at
// most, and zero means a year.
func (a *Authority) Sign(request *x509.CertificateRequest, usage x509.KeyUsage, purposes []x509.ExtKeyUsage, lifetime time.Duration) ([]byte, error) {
	if lifetime == 0 || lifetime > leafLifetime {
		lifetime = leafLifetime
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: request.Subject, DNSNames: request.DNSNames, IPAddresses: request.IPAddresses, EmailAddresses: request.EmailAddresses, URIs: request.URIs,
		KeyUsage: usage, ExtKeyUsage: purposes, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-signedBackdating), NotAfter: time.Now().Add(min(lifetime, time.Until(a.Certificate.NotAfter))),
	}, a.Certificate, request.PublicKey, a.Key)
	return encodeCertificate(der), err
}
