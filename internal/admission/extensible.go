package admission

import (
	"context"

	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/admission/policy"
	"github.com/pinnace-k8s/pinnace/internal/admission/quota"
	"github.com/pinnace-k8s/pinnace/internal/admission/webhook"
)

// The plugins here enforce rules that users write.

func (c Config) forWebhooks() webhook.Config {
	return webhook.Config{Client: c.Client, Authorizer: c.Authorizer, Services: c.Services, Serving: c.Serving}
}

func newMutatingWebhook(c Config) k8sadmission.Interface { return webhook.NewMutating(c.forWebhooks()) }

func newValidatingWebhook(c Config) k8sadmission.Interface {
	return webhook.NewValidating(c.forWebhooks())
}

func newValidatingPolicy(c Config) k8sadmission.Interface {
	return policy.New(policy.Config{Client: c.Client, Release: c.Release, Authorizer: c.Authorizer, ResourceOf: c.ResourceOf})
}

func newResourceQuota(c Config) k8sadmission.Interface {
	return quota.New(c.Client, c.Release, c.Clock)
}

type bothPhases interface {
	k8sadmission.MutationInterface
	k8sadmission.ValidationInterface
}

// reinvoking runs the mutating plugins once more if a webhook has changed the object, so that a container that it
// added gets its token and default limits, too.
type reinvoking struct{ bothPhases }

func (r reinvoking) Admit(ctx context.Context, a k8sadmission.Attributes, o k8sadmission.ObjectInterfaces) error {
	err := r.bothPhases.Admit(ctx, a, o)
	if round := a.GetReinvocationContext(); err == nil && round.ShouldReinvoke() {
		round.SetIsReinvoke()
		return r.bothPhases.Admit(ctx, a, o)
	}
	return err
}
