package cluster

import (
	"context"
	"errors"
	"maps"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/auth"
	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/auth/serviceaccount"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

const adminUser = "kubernetes-admin"

// keyFolder is empty for a cluster that keeps nothing.
func (c *Cluster) keyFolder() string {
	if c.config.Dir == "" {
		return ""
	}
	return c.config.Dir.PKI()
}

// openState loads or makes the keys and the store side by side, since each mostly waits for the disk.
func (c *Cluster) openState(ctx context.Context) (err error) {
	var loaders errgroup.Group
	if c.origin != nil {
		c.keys = c.origin.keys
	} else {
		c.loadKeys(&loaders)
	}
	if err := errors.Join(c.openRegistry(ctx), loaders.Wait()); err != nil {
		return err
	}
	if err := c.authority.CheckClock(); err != nil {
		return err
	}
	c.admin, err = c.authority.IssueClient(adminUser, user.SystemPrivilegedGroup)
	return err
}

func (c *Cluster) loadKeys(loaders *errgroup.Group) {
	loaders.Go(func() (err error) {
		c.authority, err = pki.LoadAuthority(c.keyFolder(), "ca")
		return err
	})
	loaders.Go(func() (err error) {
		// An authority of its own, so that no user's certificate can pass for the proxy's.
		c.frontProxy, err = pki.LoadAuthority(c.keyFolder(), "front-proxy-ca")
		return err
	})
	loaders.Go(func() (err error) {
		c.accountKey, err = pki.LoadKey(c.keyFolder(), "sa")
		return err
	})
}

func (c *Cluster) setUpAccess(ctx context.Context) error {
	tokens, err := serviceaccount.NewTokens(c.client, c.accountKey, c.config.Authentication.Issuers, c.config.Authentication.Audiences)
	if err != nil {
		return err
	}
	c.registry.Answer(schema.GroupResource{Resource: "serviceaccounts/token"}, func(ctx context.Context, w registry.Write, obj object.Object) (runtime.Object, error) {
		return obj, tokens.Issue(ctx, w.Namespace, w.Name, obj.(*authenticationv1.TokenRequest))
	})
	env := auth.Env{Client: c.client, Release: c.release, Log: c.log}
	chain, err := auth.NewChain(ctx, env, c.config.Authorization)
	if err != nil {
		return err
	}
	authenticator, err := auth.NewAuthenticator(ctx, env, c.config.Authentication, c.authority.PEM, tokens, chain)
	if err != nil {
		return err
	}
	c.tokens, c.clientCAs = tokens, authenticator.ClientCAs
	c.api.Authenticator, c.api.Authorizer = authenticator, authorizer.AuthorizerFunc(chain.Authorize)
	c.answerReviews(auth.Reviewer{Chain: chain, Tokens: authenticator.Tokens, Audiences: tokens.Audiences})
	maps.Copy(c.api.Routes, tokens.Routes())
	return nil
}

func (c *Cluster) answerReviews(reviewer auth.Reviewer) {
	for _, kind := range c.registry.Catalog().Kinds() {
		if group := kind.GroupVersion.Group; group == authenticationv1.GroupName || group == authorizationv1.GroupName {
			c.registry.Answer(kind.GroupResource(), func(ctx context.Context, _ registry.Write, obj object.Object) (runtime.Object, error) {
				return obj, reviewer.Review(ctx, obj)
			})
		}
	}
}
