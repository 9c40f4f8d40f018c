// Package webhook holds the MutatingAdmissionWebhook and ValidatingAdmissionWebhook plugins. Each request reads the
// configurations from the store, and k8s.io/apiserver matches and calls the webhooks in them.
package webhook

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"

	"github.com/pinnace-k8s/pinnace/internal/admission/namespaces"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// startingPatience is how long the server's start waits for webhooks in all. They may need the server to run.
const startingPatience = time.Second

// Config gives the plugins their world.
type Config struct {
	Client     client.Interface
	Authorizer authorizer.UnconditionalAuthorizer // for match conditions
	Services   webhookutil.ServiceResolver
	Serving    func() bool // false while the server starts
}

// NewMutating returns the MutatingAdmissionWebhook plugin.
func NewMutating(config Config) admission.MutationInterface {
	return mutator{&caller{Config: config, resource: client.MutatingWebhookConfigurations.Resource, newEngine: func() (*generic.Webhook, error) {
		plugin, err := mutating.NewMutatingWebhook(nil)
		if err != nil {
			return nil, err
		}
		return plugin.Webhook, nil
	}}}
}

// NewValidating returns the ValidatingAdmissionWebhook plugin.
func NewValidating(config Config) admission.ValidationInterface {
	return validator{&caller{Config: config, resource: client.ValidatingWebhookConfigurations.Resource, newEngine: func() (*generic.Webhook, error) {
		plugin, err := validating.NewValidatingAdmissionWebhook(nil)
		if err != nil {
			return nil, err
		}
		return plugin.Webhook, nil
	}}}
}

type mutator struct{ *caller }

func (m mutator) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return m.call(ctx, a, o)
}

type validator struct{ *caller }

func (v validator) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return v.call(ctx, a, o)
}

// caller calls the webhooks in the configurations of one resource.
type caller struct {
	Config
	resource  client.Resource
	newEngine func() (*generic.Webhook, error)

	mu             sync.Mutex
	configurations []client.Object // those that engine was built from
	engine         *generic.Webhook
	deadline       time.Time // for calls while the server starts
}

func (*caller) Handles(admission.Operation) bool { return true }

func (c *caller) call(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	configurations, err := c.Client.List(ctx, c.resource, "")
	if err != nil || len(configurations) == 0 {
		return err
	}
	engine, err := c.engineFor(configurations)
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	if c.Serving() {
		return engine.Dispatch(ctx, a, o)
	}
	ctx, cancel := context.WithDeadline(ctx, c.startingDeadline())
	defer cancel()
	if err = engine.Dispatch(ctx, a, o); apierrors.IsInternalError(err) {
		return apierrors.NewServiceUnavailable("while the server was starting: " + err.Error()) // which its writers try again
	}
	return err
}

func (c *caller) startingDeadline() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deadline.IsZero() {
		c.deadline = time.Now().Add(startingPatience)
	}
	return c.deadline
}

// engineFor builds a new engine only if the configurations have changed.
func (c *caller) engineFor(configurations []client.Object) (*generic.Webhook, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.EqualFunc(configurations, c.configurations, sameVersion) {
		return c.engine, nil
	}
	engine, err := c.newEngine()
	if err != nil {
		return nil, err
	}
	engine.SetServiceResolver(c.Services)
	engine.SetUnconditionalAuthorizer(c.Authorizer)
	engine.SetExternalKubeClientSet(namespaces.Clientset(c.Client))
	engine.SetExternalKubeInformerFactory(snapshot{namespaces: namespaces.Lister(c.Client), configurations: configurations})
	if err := engine.ValidateInitialization(); err != nil {
		return nil, err
	}
	engine.SetReadyFunc(nil) // a snapshot has nothing to wait for
	c.configurations, c.engine = configurations, engine
	return engine, nil
}

func sameVersion(a, b client.Object) bool { return a.GetResourceVersion() == b.GetResourceVersion() }
