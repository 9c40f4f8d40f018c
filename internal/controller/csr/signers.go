package csr

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/auth/node"
)

// purposes says what the certificates of each built-in signer are for.
var purposes = map[string]certificatesv1.KeyUsage{
	certificatesv1.KubeAPIServerClientSignerName:        certificatesv1.UsageClientAuth,
	certificatesv1.KubeAPIServerClientKubeletSignerName: certificatesv1.UsageClientAuth,
	certificatesv1.KubeletServingSignerName:             certificatesv1.UsageServerAuth,
}

// usagesOf returns what a built-in signer would put in the certificate, or why it refuses the request.
func usagesOf(spec *certificatesv1.CertificateSigningRequestSpec, request *x509.CertificateRequest) (usage x509.KeyUsage, extended []x509.ExtKeyUsage, err error) {
	purpose := purposes[spec.SignerName]
	for _, asked := range spec.Usages {
		switch asked {
		case certificatesv1.UsageDigitalSignature:
			usage |= x509.KeyUsageDigitalSignature
		case certificatesv1.UsageKeyEncipherment:
			usage |= x509.KeyUsageKeyEncipherment
		case purpose:
		default:
			return 0, nil, fmt.Errorf("invalid usage for signer %s: %s", spec.SignerName, asked)
		}
	}
	if !slices.Contains(spec.Usages, purpose) {
		return 0, nil, fmt.Errorf("missing required usage for signer %s: %s", spec.SignerName, purpose)
	}
	serves := purpose == certificatesv1.UsageServerAuth
	if spec.SignerName != certificatesv1.KubeAPIServerClientSignerName {
		err = checkNodeRequest(request, usage, serves)
	}
	if serves {
		return usage, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, err
	}
	return usage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, err
}

func checkNodeRequest(request *x509.CertificateRequest, usage x509.KeyUsage, serves bool) error {
	hosts := len(request.DNSNames) + len(request.IPAddresses)
	switch {
	case !slices.Equal(request.Subject.Organization, []string{user.NodesGroup}):
		return errors.New("subject organization is not system:nodes")
	case !strings.HasPrefix(request.Subject.CommonName, node.UserPrefix):
		return errors.New("subject common name does not begin with system:node:")
	case len(request.EmailAddresses)+len(request.URIs) > 0:
		return errors.New("email and URI subjectAltNames are not allowed")
	case serves && hosts == 0:
		return errors.New("DNS or IP subjectAltName is required")
	case !serves && hosts > 0:
		return errors.New("DNS and IP subjectAltNames are not allowed")
	case usage&x509.KeyUsageDigitalSignature == 0:
		return errors.New("usages must include digital signature")
	}
	return nil
}
