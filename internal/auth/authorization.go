package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/apis/apiserver/load"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook"
	"k8s.io/apiserver/plugin/pkg/authorizer/webhook/metrics"

	"github.com/pinnace-k8s/pinnace/internal/auth/node"
	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/kinds/expression"
)

var modes = []string{"Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"}

var authorizationCompiler = expression.PerVersion(authorizationcel.NewCompiler)

// NewChain returns the authorizers that the options ask for. It follows a configuration file until ctx ends.
func NewChain(ctx context.Context, env Env, o AuthorizationOptions) (*Chain, error) {
	chain := &Chain{}
	install := func(entries []apiserver.AuthorizerConfiguration) error {
		links := make([]link, len(entries))
		for i, entry := range entries {
			var err error
			if links[i], err = newLink(env, entry, o.PolicyFile); err != nil {
				return fmt.Errorf("authorizer %s: %w", entry.Name, err)
			}
		}
		chain.links.Store(&links)
		return nil
	}
	if o.ConfigFile == "" {
		entries, err := o.entries()
		if err != nil {
			return nil, err
		}
		return chain, install(entries)
	}
	if len(o.Modes) > 0 || o.WebhookConfigFile != "" {
		return nil, errors.New("--authorization-config can not be specified when --authorization-mode or --authorization-webhook-* flags are defined: list the authorizers in the file")
	}
	return chain, follow(ctx, env.Log, "--authorization-config", o.ConfigFile, func(text []byte) error {
		config, err := load.LoadFromData(text)
		if err != nil {
			return err
		}
		if errs := validation.ValidateAuthorizationConfiguration(authorizationCompiler(env.Release), nil, config, sets.New(modes...), sets.New("Webhook")); len(errs) > 0 {
			return errs.ToAggregate()
		}
		return install(config.Authorizers)
	})
}

// entries says what the flags say, as a configuration file would.
func (o AuthorizationOptions) entries() ([]apiserver.AuthorizerConfiguration, error) {
	if len(o.Modes) == 0 {
		o.Modes = modes[:2]
	}
	if slices.Contains(o.Modes, "Webhook") != (o.WebhookConfigFile != "") {
		return nil, errors.New("--authorization-mode Webhook and --authorization-webhook-config-file need each other: give both or neither")
	}
	if o.PolicyFile != "" && !slices.Contains(o.Modes, "ABAC") {
		return nil, errors.New("--authorization-policy-file has no effect: add ABAC to --authorization-mode")
	}
	var entries []apiserver.AuthorizerConfiguration
	for i, mode := range o.Modes {
		if !slices.Contains(modes, mode) || slices.Contains(o.Modes[:i], mode) {
			return nil, fmt.Errorf("--authorization-mode %q is unknown or repeated: choose from %s", mode, strings.Join(modes, ", "))
		}
		entries = append(entries, apiserver.AuthorizerConfiguration{Type: apiserver.AuthorizerType(mode), Name: mode, Webhook: &apiserver.WebhookConfiguration{
			AuthorizedTTL: metav1.Duration{Duration: o.WebhookAuthorizedTTL}, CacheAuthorizedRequests: true,
			UnauthorizedTTL: metav1.Duration{Duration: o.WebhookUnauthorizedTTL}, CacheUnauthorizedRequests: true,
			Timeout: metav1.Duration{Duration: 30 * time.Second}, SubjectAccessReviewVersion: cmp.Or(o.WebhookVersion, "v1beta1"),
			ConnectionInfo: apiserver.WebhookConnectionInfo{KubeConfigFile: &o.WebhookConfigFile},
		}})
	}
	return entries, nil
}

func newLink(env Env, entry apiserver.AuthorizerConfiguration, policyFile string) (link, error) {
	switch entry.Type {
	case "Node":
		return node.Authorizer{Client: env.Client, Release: env.Release, Role: sync.OnceValue(func() []rbacv1.PolicyRule {
			defaults := rbac.Defaults(env.Release)
			role := slices.IndexFunc(defaults, func(d rbac.Default) bool { return d.Object.GetName() == "system:node" })
			return defaults[role].Object.(*rbacv1.ClusterRole).Rules
		})}, nil
	case "RBAC":
		return rbac.Authorizer{Client: env.Client}, nil
	case "Webhook":
		return newWebhookLink(env, entry.Name, entry.Webhook)
	case "ABAC":
		return readPolicies(policyFile)
	}
	return always{allow: entry.Type == "AlwaysAllow"}, nil
}

// webhookLink bounds a whole question, retries included, by the webhook's timeout.
type webhookLink struct {
	remote  *webhook.WebhookAuthorizer
	timeout time.Duration
}

func newWebhookLink(env Env, name string, config *apiserver.WebhookConfiguration) (link, error) {
	if config.ConnectionInfo.KubeConfigFile == nil {
		return nil, errors.New("connectionInfo.type: an API server has no in-cluster config: use KubeConfigFile")
	}
	connection, err := webhookutil.LoadKubeconfig(*config.ConnectionInfo.KubeConfigFile, nil)
	if err != nil {
		return nil, err
	}
	onError := authorizer.DecisionNoOpinion
	if config.FailurePolicy == apiserver.FailurePolicyDeny {
		onError = authorizer.DecisionDeny
	}
	ttl := func(cached bool, ttl metav1.Duration) time.Duration {
		if !cached {
			return 0
		}
		return ttl.Duration
	}
	remote, err := webhook.New(connection, config.SubjectAccessReviewVersion,
		ttl(config.CacheAuthorizedRequests, config.AuthorizedTTL), ttl(config.CacheUnauthorizedRequests, config.UnauthorizedTTL),
		*webhook.DefaultRetryBackoff(), onError, config.MatchConditions, name, metrics.NoopAuthorizerMetrics{}, authorizationCompiler(env.Release))
	return webhookLink{remote, config.Timeout.Duration}, err
}

func (l webhookLink) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	return l.remote.Authorize(ctx, a)
}

func (webhookLink) Rules(context.Context, user.Info, string) ([]rbacv1.PolicyRule, error) {
	return nil, errors.New("webhook authorizer does not support user rule resolution")
}
