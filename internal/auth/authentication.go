package auth

import (
	"crypto/x509"
	"errors"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
)

var errInvalidToken = errors.New("invalid bearer token")

// NewAuthenticator accepts client certificates and bearer tokens. A request with neither is anonymous, if allowed.
func NewAuthenticator(clientCAs *x509.CertPool, tokens authenticator.Token, allowAnonymous bool) authenticator.Request {
	options := x509request.DefaultVerifyOptions()
	options.Roots = clientCAs
	credentials := group.NewAuthenticatedGroupAdder(union.New(x509request.New(options, x509request.CommonNameUserConversion), bearertoken.New(tokens)))
	if !allowAnonymous {
		return credentials
	}
	return union.NewFailOnError(credentials, anonymous.NewAuthenticator(nil))
}
