package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	cliflag "k8s.io/component-base/cli/flag"
)

func tlsConfig(config Config) (_ *tls.Config, err error) {
	settings := config.Settings
	t := &tls.Config{ClientAuth: tls.RequestClientCert, GetCertificate: config.Certificate}
	if t.MinVersion, err = cliflag.TLSVersion(settings.TLSMinVersion); err != nil {
		return nil, fmt.Errorf("tlsMinVersion: %w; choose one of %v", err, cliflag.TLSPossibleVersions())
	}
	if t.CipherSuites, err = cliflag.TLSCipherSuites(settings.TLSCipherSuites); err != nil {
		return nil, fmt.Errorf("tlsCipherSuites: %w; use the names that Go's crypto/tls has", err)
	}
	fitsHTTP2 := func(suite uint16) bool {
		return suite == tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 || suite == tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
	}
	if len(t.CipherSuites) > 0 && t.MinVersion < tls.VersionTLS13 && !slices.ContainsFunc(t.CipherSuites, fitsHTTP2) {
		return nil, errors.New("tlsCipherSuites: add TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 or its RSA form, which HTTP/2 needs")
	}
	if settings.TLSCertFile != "" {
		reload := config.Release.Enabled("ReloadKubeletServerCertificateFile")
		t.GetCertificate, err = certificateFrom(settings.TLSCertFile, settings.TLSPrivateKeyFile, reload)
	}
	return t, err
}

// certificateFrom may read the files for each connection. While they do not match, as in the middle of a renewal,
// the last good pair is used.
func certificateFrom(certificateFile, keyFile string, reload bool) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certificateFile, keyFile)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("tlsCertFile and tlsPrivateKeyFile: %w; give a certificate and its key in PEM", err)
	}
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if reload {
			_ = load()
		}
		return current.Load(), nil
	}, nil
}
