package auth

import (
	"context"
	"crypto/x509"
	"fmt"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"

	"github.com/pinnace-k8s/pinnace/internal/auth/node"
	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

// unlessRemoved names a certificate's user, but not that of a machine which has since been removed from the cluster.
func unlessRemoved(ctx context.Context, c client.Interface) x509request.UserConversionFunc {
	return func(chain []*x509.Certificate) (*authenticator.Response, bool, error) {
		response, ok, err := x509request.CommonNameUserConversion.User(chain)
		if !ok {
			return response, ok, err
		}
		if name, isNode := node.Name(response.User); isNode && membership.Revoked(ctx, c, name, pki.SignedAt(chain[0])) {
			return nil, false, fmt.Errorf("node %s was removed from the cluster", name)
		}
		return response, true, nil
	}
}
