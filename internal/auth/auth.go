// Package auth decides who is calling and what they may do.
package auth

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// NewAuthenticator accepts client certificates and bearer tokens. A request with neither is anonymous.
func NewAuthenticator(clientCAs *x509.CertPool, tokens authenticator.Token) authenticator.Request {
	options := x509request.DefaultVerifyOptions()
	options.Roots = clientCAs
	credentials := union.New(x509request.New(options, x509request.CommonNameUserConversion), bearertoken.New(tokens))
	return union.NewFailOnError(group.NewAuthenticatedGroupAdder(credentials), anonymous.NewAuthenticator(nil))
}

// NewAuthorizer lets system:masters do anything, other users read discovery, and anyone read health and version.
func NewAuthorizer() authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		groups := a.GetUser().GetGroups()
		first, _, _ := strings.Cut(strings.Trim(a.GetPath(), "/"), "/")
		reads := !a.IsResourceRequest() && a.GetVerb() == "get"
		if slices.Contains(groups, user.SystemPrivilegedGroup) ||
			reads && slices.Contains([]string{"/healthz", "/livez", "/readyz", "/version", "/version/"}, a.GetPath()) ||
			reads && slices.Contains(groups, user.AllAuthenticated) && slices.Contains([]string{"api", "apis", "openapi"}, first) {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	})
}
