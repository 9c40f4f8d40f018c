package test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

func readMembership(ts *testscript.TestScript, host string) (path string, fields map[string]any) {
	path = datadir.Dir(ts.MkAbs(host)).Membership()
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(path)), &fields))
	return path, fields
}

// reissue HOST FOLDER LIFETIME has the authority in a folder sign the certificate of a node that is down, and become the
// first that the node trusts.
func reissue(ts *testscript.TestScript, _ bool, args []string) {
	path, fields := readMembership(ts, args[0])
	authority, authorityErr := pki.LoadAuthority(ts.MkAbs(args[1]), "ca")
	lifetime, lifetimeErr := time.ParseDuration(args[2])
	key, keyErr := keyutil.ParsePrivateKeyPEM([]byte(fields["key"].(string)))
	ts.Check(errors.Join(authorityErr, lifetimeErr, keyErr))
	text, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + args[0], Organization: []string{"system:nodes"}}, nil, nil)
	ts.Check(err)
	request, err := pki.ParseRequest(text)
	ts.Check(err)
	certificate, err := authority.Sign(request, x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, lifetime)
	ts.Check(err)
	fields["certificate"], fields["authorities"] = string(certificate), string(authority.PEM)+fields["authorities"].(string)
	data, err := json.Marshal(fields)
	ts.Check(errors.Join(err, os.WriteFile(path, data, 0o600)))
}

// issued-by-cluster HOST waits until a node trusts only the server's authority, and has a long-lived certificate from it.
func issuedByCluster(ts *testscript.TestScript, _ bool, args []string) {
	authority, err := pki.LoadAuthority(ts.MkAbs("server/pki"), "ca")
	ts.Check(err)
	eventually(ts, func() error {
		_, fields := readMembership(ts, args[0])
		certificate, err := pki.ParseCertificate([]byte(fields["certificate"].(string)))
		switch {
		case err != nil:
			return err
		case fields["authorities"] != string(authority.PEM):
			return errors.New("the node trusts other authorities")
		case time.Until(certificate.NotAfter) < 24*time.Hour:
			return errors.New("the certificate is about to expire")
		}
		return certificate.CheckSignatureFrom(authority.Certificate)
	})
}
