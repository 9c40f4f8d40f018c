package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// During a rotation an authority's certificate file holds three certificates: the new authority's, the old one's, and
// a bridge, in which the old one vouches for the new. Whoever trusts only the old one accepts the new by the bridge.

// readCertificates finds the authority's own certificate by its key, so that the two files need not change at once.
func (a *Authority) readCertificates(file []byte) error {
	var others []byte
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return err
		}
		own, root := a.Key.PublicKey.Equal(certificate.PublicKey), bytes.Equal(certificate.RawIssuer, certificate.RawSubject)
		switch {
		case own && a.Certificate == nil:
			a.Certificate = certificate
		case own:
			a.bridge = encodeCertificate(block.Bytes)
		case root:
			others = append(others, encodeCertificate(block.Bytes)...)
		}
	}
	if a.Certificate == nil {
		return errors.New("it has no certificate that belongs to the key beside it")
	}
	a.PEM = append(encodeCertificate(a.Certificate.Raw), others...)
	return nil
}

// Rotating reports whether an old authority is still trusted beside this one.
func (a *Authority) Rotating() bool { return a.bridge != nil }

// Successor returns the files of a new authority that keeps this one trusted. Write the certificates before the key.
func (a *Authority) Successor() (Credentials, error) {
	key, keyFile, err := newKey()
	if err != nil {
		return Credentials{}, err
	}
	name, _, _ := strings.Cut(a.Certificate.Subject.CommonName, "@")
	template := authorityTemplate(fmt.Sprintf("%s@%d", name, time.Now().UnixMilli()))
	own, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Credentials{}, err
	}
	bridge, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, key.Public(), a.Key)
	return Credentials{Key: keyFile, Certificate: slices.Concat(encodeCertificate(own), a.Alone(), encodeCertificate(bridge))}, err
}

// Alone is the certificate file that trusts no other authority.
func (a *Authority) Alone() []byte { return encodeCertificate(a.Certificate.Raw) }
