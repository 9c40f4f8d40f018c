package pinnace

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const accountTokenLife = 24 * time.Hour

// RESTConfig returns a new config for the administrator, with no client-side rate limit.
func (c *Cluster) RESTConfig() *rest.Config { return c.running.RESTConfig() }

// RESTConfigForUser is RESTConfig for any user, who has only the rights that RBAC grants.
func (c *Cluster) RESTConfigForUser(name string, groups ...string) (*rest.Config, error) {
	return c.running.RESTConfigFor(name, groups...)
}

// RESTConfigForServiceAccount is RESTConfig with a day's token of a ServiceAccount, which must exist.
func (c *Cluster) RESTConfigForServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(accountTokenLife.Seconds()))}}
	if err := c.awaitIdle(ctx); err != nil { // a new namespace's default account may be on its way
		return nil, err
	}
	answer, err := client.ServiceAccounts.On(c.running.Client()).Post(ctx, "token", namespace, name, request)
	if err != nil {
		return nil, fmt.Errorf("no token for the ServiceAccount %s/%s: %w", namespace, name, err)
	}
	config := rest.AnonymousClientConfig(c.RESTConfig())
	config.BearerToken = answer.(*authenticationv1.TokenRequest).Status.Token
	return config, nil
}

// Kubeconfig returns a self-contained kubeconfig for the administrator, as kubectl and Helm read it.
func (c *Cluster) Kubeconfig() []byte { return c.running.Kubeconfig() }
