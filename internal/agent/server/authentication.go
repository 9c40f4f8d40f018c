package server

import (
	"context"
	"crypto/x509"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/token/cache"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// newAuthenticator lets in a caller with no credentials if the settings say so, but never one with wrong ones.
func (g *guard) newAuthenticator() (authenticator.Request, error) {
	settings, authorities := g.Settings.Authentication, g.ClientCAs
	if file := settings.X509.ClientCAFile; file != "" {
		text, err := manifest.ReadText(file)
		if err != nil {
			return nil, fmt.Errorf("authentication.x509.clientCAFile: %w", err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("authentication.x509.clientCAFile: %s holds no certificate in PEM", file)
		}
		authorities = func() []byte { return text }
	}
	trust := func() (x509.VerifyOptions, bool) { // A joined node's authorities can change while it runs.
		options := x509request.DefaultVerifyOptions()
		options.Roots = x509.NewCertPool()
		options.Roots.AppendCertsFromPEM(authorities())
		return options, true
	}
	ways := []authenticator.Request{x509request.NewDynamic(trust, x509request.CommonNameUserConversion)}
	if *settings.Webhook.Enabled {
		// Failures are not cached, so that strangers cannot fill the cache.
		ways = append(ways, bearertoken.New(cache.New(authenticator.TokenFunc(g.reviewToken), false, settings.Webhook.CacheTTL.Duration, 0)))
	}
	credentials := group.NewAuthenticatedGroupAdder(union.New(ways...))
	if *settings.Anonymous.Enabled {
		return union.NewFailOnError(credentials, anonymous.NewAuthenticator(nil)), nil
	}
	return credentials, nil
}

func (g *guard) reviewToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	answer, err := client.TokenReviews.On(g.Client).Post(ctx, "", "", "", &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}})
	review, _ := answer.(*authenticationv1.TokenReview)
	if err != nil || !review.Status.Authenticated {
		return nil, false, err
	}
	who := review.Status.User
	caller := &user.DefaultInfo{Name: who.Username, UID: who.UID, Groups: who.Groups, Extra: map[string][]string{}}
	for key, values := range who.Extra {
		caller.Extra[key] = values
	}
	return &authenticator.Response{User: caller}, true, nil
}
