package csr

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/auth/node"
	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

var bySubject = &client.Index{Keys: func(obj client.Object) []string {
	spec := obj.(*signingRequest).Spec
	if request, err := pki.ParseRequest(spec.Request); err == nil && spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName {
		return []string{request.Subject.CommonName}
	}
	return nil
}}

// RequestsOf lists the requests for a node's client certificate.
func RequestsOf(ctx context.Context, c client.Interface, name string) ([]*certificatesv1.CertificateSigningRequest, error) {
	return client.CertificateSigningRequests.On(c).Lookup(ctx, bySubject, node.UserPrefix+name)
}

// nameInUse says why a token's holder cannot have the name that it asks for, or returns "". With a certificate for that
// name it could read the secrets of another node's pods.
func nameInUse(ctx context.Context, c client.Interface, csr *signingRequest, request *x509.CertificateRequest) (string, error) {
	if !slices.Contains(csr.Spec.Groups, bootstraptoken.Group) {
		return "", nil
	}
	name := strings.TrimPrefix(request.Subject.CommonName, node.UserPrefix)
	if _, err := client.Nodes.On(c).GetLatest(ctx, "", name); err == nil {
		return fmt.Sprintf("the cluster has a node named %s: choose another name with --hostname-override, or run `kubectl delete node %[1]s`", name), nil
	} else if controller.IgnoreNotFound(err) != nil {
		return "", err
	}
	if membership.Revoked(ctx, c, name, time.Now()) {
		return "", errors.New("the node was removed within this second, so a certificate would not be valid yet")
	}
	others, err := RequestsOf(ctx, c, name)
	for _, other := range others {
		earlier, err := pki.ParseRequest(other.Spec.Request)
		if err == nil && has(other, certificatesv1.CertificateApproved) && !bytes.Equal(earlier.RawSubjectPublicKeyInfo, request.RawSubjectPublicKeyInfo) {
			return fmt.Sprintf("another machine is joining as %s: choose another name with --hostname-override, or run `kubectl delete csr %s`", name, other.Name), nil
		}
	}
	return "", err
}
