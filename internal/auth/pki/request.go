package pki

import "crypto/x509"

// ParseRequest reads a certificate request in PEM.
func ParseRequest(text []byte) (*x509.CertificateRequest, error) {
	return parsePEM(text, x509.ParseCertificateRequest)
}
