// Package pki keeps a cluster's keys and issues its certificates.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/durable"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	leafLifetime      = 365 * 24 * time.Hour
	// backdating lets a client whose clock is behind accept a new certificate.
	backdating = time.Hour
)

// Authority is a certificate authority.
type Authority struct {
	Certificate *x509.Certificate
	PEM         []byte // the certificates to trust: its own, and during a rotation then the old one
	Key         *ecdsa.PrivateKey

	bridge []byte // during a rotation, goes with each certificate that it issues
}

// Credentials are a certificate and its key, in PEM.
type Credentials struct{ Certificate, Key []byte }

// LoadAuthority reads name.crt and name.key from a folder, or makes them. With no folder, it keeps nothing.
func LoadAuthority(folder, name string) (*Authority, error) {
	key, err := LoadKey(folder, name)
	if err != nil {
		return nil, err
	}
	data, err := loadOrMake(folder, name+".crt", func() ([]byte, error) {
		template := authorityTemplate("pinnace-" + name)
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		return encodeCertificate(der), err
	})
	if err != nil {
		return nil, err
	}
	authority := &Authority{Key: key}
	if err := authority.readCertificates(data); err != nil {
		return nil, unreadable(folder, name+".crt", err)
	}
	return authority, nil
}

func authorityTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage:  x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(authorityLifetime),
	}
}

// LoadKey reads name.key from a folder, or makes it. With no folder, it keeps nothing.
func LoadKey(folder, name string) (*ecdsa.PrivateKey, error) {
	data, err := loadOrMake(folder, name+".key", func() ([]byte, error) {
		_, data, err := newKey()
		return data, err
	})
	if err != nil {
		return nil, err
	}
	key, err := parsePEM(data, x509.ParseECPrivateKey)
	if err != nil {
		return nil, unreadable(folder, name+".key", err)
	}
	return key, nil
}

// CheckClock fails if no client on this machine would accept the authority now.
func (a *Authority) CheckClock() error {
	now, from, until := time.Now().UTC(), a.Certificate.NotBefore, a.Certificate.NotAfter
	if !now.Before(from) && !now.After(until) {
		return nil
	}
	return fmt.Errorf("this machine's clock says %s, but the cluster's certificate authority is valid from %s to %s: "+
		"set the clock, or if it is right, remove pki/ca.* and pki/front-proxy-ca.* from the cluster's folder to get new ones, which ends all earlier certificates",
		now.Format(time.RFC3339), from.Format(time.RFC3339), until.Format(time.RFC3339))
}

// Pool returns a pool that trusts only this authority, and during a rotation the old one.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(a.PEM)
	return pool
}

// IssueClient returns credentials for a user.
func (a *Authority) IssueClient(user string, groups ...string) (Credentials, error) {
	return a.issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: user, Organization: groups}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func (a *Authority) issue(template *x509.Certificate) (Credentials, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return Credentials{}, err
	}
	template.KeyUsage, template.BasicConstraintsValid = x509.KeyUsageDigitalSignature, true
	template.NotBefore, template.NotAfter = time.Now().Add(-backdating), time.Now().Add(leafLifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, key.Public(), a.Key)
	return Credentials{Certificate: append(encodeCertificate(der), a.bridge...), Key: keyPEM}, err
}

// newKey uses P-256, which takes microseconds where RSA would take most of the start-up time.
func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func parsePEM[T any](data []byte, parse func([]byte) (T, error)) (parsed T, err error) {
	block, _ := pem.Decode(data)
	if block == nil {
		return parsed, errors.New("it holds no PEM block")
	}
	return parse(block.Bytes)
}

func loadOrMake(folder, name string, generate func() ([]byte, error)) ([]byte, error) {
	if folder == "" {
		return generate()
	}
	path := filepath.Join(folder, name)
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = generate(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	return data, durable.WriteFile(path, data)
}

func unreadable(folder, name string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): put a backup in its place, or remove %s to get new keys, which ends all earlier credentials", filepath.Join(folder, name), cause, folder)
}
