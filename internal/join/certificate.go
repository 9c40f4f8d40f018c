package join

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const approvalTimeout = time.Minute

// certify asks, with the config's credentials, for a certificate for a key in PEM. From then on the link uses both.
func (l *Link) certify(ctx context.Context, config *rest.Config, key []byte) error {
	signer, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return err
	}
	request, err := cert.MakeCSR(signer, &pkix.Name{CommonName: client.NodeIdentity(l.Node()).User, Organization: []string{user.NodesGroup}}, nil, nil)
	if err != nil {
		return err
	}
	api, err := certificatesclient.NewForConfig(config)
	if err != nil {
		return err
	}
	certificate, err := submit(ctx, api.CertificateSigningRequests(), request)
	if err != nil {
		return fmt.Errorf("cannot get the node's certificate: %w", err)
	}
	issued := record{Certificate: string(certificate), Key: string(key)}
	if _, err := issued.keyPair(); err != nil {
		return fmt.Errorf("the cluster issued a certificate that cannot be used: %w", err)
	}
	if err := l.change(func(r *record) { r.Certificate, r.Key = issued.Certificate, issued.Key }); err != nil {
		return err
	}
	l.reconnect() // A connection keeps the certificate with which it began.
	return nil
}

func submit(ctx context.Context, requests certificatesclient.CertificateSigningRequestInterface, request []byte) (certificate []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, approvalTimeout)
	defer cancel()
	created, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "node-csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	pauses := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 10, Cap: time.Second}
	err = pauses.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		seen, err := requests.Get(ctx, created.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for _, condition := range seen.Status.Conditions {
			if condition.Type == certificatesv1.CertificateDenied || condition.Type == certificatesv1.CertificateFailed {
				return false, errors.New(condition.Message)
			}
		}
		certificate = seen.Status.Certificate
		return len(certificate) > 0, nil
	})
	if ctx.Err() != nil && err != nil {
		return nil, fmt.Errorf("nothing has approved and signed the request %s: see `kubectl get csr`, and whether the server runs its controllers", created.Name)
	}
	return certificate, err
}

// renewalDue is when three quarters of a certificate's life have passed, or zero, for at once, if the cluster has
// another issuer by now.
func renewalDue(certificate, issuer *x509.Certificate) time.Time {
	if certificate.CheckSignatureFrom(issuer) != nil {
		return time.Time{}
	}
	return certificate.NotAfter.Add(-certificate.NotAfter.Sub(certificate.NotBefore) / 4)
}
