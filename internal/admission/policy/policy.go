// Package policy holds the ValidatingAdmissionPolicy plugin. Each request reads the policies, bindings and parameters
// from the store, and k8s.io/apiserver matches and evaluates them.
package policy

import (
	"context"
	"maps"
	"slices"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/admission/namespaces"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Config gives the plugin its world.
type Config struct {
	Client     client.Interface
	Release    *release.Release
	Authorizer authorizer.UnconditionalAuthorizer
	// ResourceOf finds where a kind is served now.
	ResourceOf func(schema.GroupVersionKind) (client.Resource, bool)
}

type plugin struct {
	Config
	dispatcher generic.Dispatcher[validating.PolicyHook]

	mu       sync.Mutex
	programs map[revision]*program
}

// revision identifies a policy's spec.
type revision struct {
	uid        types.UID
	generation int64
}

func revisionOf(p *validating.Policy) revision { return revision{p.UID, p.Generation} }

// New returns the plugin.
func New(config Config) admission.ValidationInterface {
	matcher := matching.NewMatcher(namespaces.Lister(config.Client), namespaces.Clientset(config.Client))
	return &plugin{
		Config: config, programs: map[revision]*program{},
		dispatcher: validating.NewDispatcher(config.Authorizer, generic.NewPolicyMatcher(matcher)),
	}
}

func (*plugin) Handles(admission.Operation) bool { return true }

func (p *plugin) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	bindings, err := client.ValidatingAdmissionPolicyBindings.On(p.Client).List(ctx, "")
	if err != nil || len(bindings) == 0 || exempt(a.GetResource()) {
		return err
	}
	policies, err := client.ValidatingAdmissionPolicies.On(p.Client).List(ctx, "")
	if err != nil {
		return err
	}
	bound := map[string][]*validating.PolicyBinding{}
	for _, binding := range bindings {
		bound[binding.Spec.PolicyName] = append(bound[binding.Spec.PolicyName], binding)
	}
	policies = slices.DeleteFunc(policies, func(policy *validating.Policy) bool { return bound[policy.Name] == nil })
	hooks := make([]validating.PolicyHook, len(policies))
	for i, program := range p.programsOf(policies) {
		hooks[i] = validating.PolicyHook{Policy: policies[i], Bindings: bound[policies[i].Name], Evaluator: program}
		hooks[i].ConfigurationError = p.findParameters(ctx, &hooks[i])
	}
	return p.dispatcher.Dispatch(ctx, firstFailureOnly{a}, o, hooks)
}

// exempt is true of what no policy may refuse, so that a bad one can always be found and removed.
func exempt(resource schema.GroupVersionResource) bool {
	switch resource.Group {
	case authenticationv1.GroupName, authorizationv1.GroupName:
		return true
	case registrationv1.GroupName:
		return resource.Resource != client.MutatingWebhookConfigurations.Resource.Resource &&
			resource.Resource != client.ValidatingWebhookConfigurations.Resource.Resource
	}
	return false
}

// programsOf returns each policy's program, and forgets those of all other policies.
func (p *plugin) programsOf(policies []*validating.Policy) []*program {
	p.mu.Lock()
	defer p.mu.Unlock()
	programs := make([]*program, len(policies))
	for i, policy := range policies {
		if programs[i] = p.programs[revisionOf(policy)]; programs[i] == nil {
			programs[i] = newProgram(p.Release, policy)
			p.programs[revisionOf(policy)] = programs[i]
		}
	}
	if len(p.programs) > len(programs) {
		maps.DeleteFunc(p.programs, func(_ revision, old *program) bool { return !slices.Contains(programs, old) })
	}
	return programs
}
