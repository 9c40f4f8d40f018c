// Package policystatus checks the types in each ValidatingAdmissionPolicy's expressions, and reports what it finds
// in status.typeChecking. The findings do not affect admission.
package policystatus

import (
	"context"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

const name = "validatingadmissionpolicy-status-controller"

// Definition describes the controller.
var Definition = controller.Definition{Name: name, ServiceAccount: name, Start: start}

func start(ctx context.Context, env controller.Env) error {
	identity := client.ControllerIdentity(name)
	identity.Manager = "validatingadmissionpolicy-status"
	policies := client.ValidatingAdmissionPolicies.On(env.Client.As(identity))
	checker := &validating.TypeChecker{SchemaResolver: env.Schemas, RestMapper: kindFinder{schemas: env.Schemas}}
	return controller.NewLoop(env, client.ValidatingAdmissionPolicies, func(ctx context.Context, policy *validating.Policy) (time.Time, error) {
		if policy.Status.ObservedGeneration >= policy.Generation {
			return time.Time{}, nil
		}
		checked := object.Shallow(policy)
		checked.Status.ObservedGeneration = policy.Generation
		checked.Status.TypeChecking = &registrationv1.TypeChecking{ExpressionWarnings: checker.Check(policy)}
		_, err := policies.UpdateStatus(ctx, checked)
		return time.Time{}, controller.IgnoreNotFound(err)
	}).Start(ctx)
}

// kindFinder has the one method of a RESTMapper that the checker calls.
type kindFinder struct {
	meta.RESTMapper
	schemas controller.Schemas
}

func (f kindFinder) KindsFor(resource schema.GroupVersionResource) ([]schema.GroupVersionKind, error) {
	if kind, served := f.schemas.KindOf(resource); served {
		return []schema.GroupVersionKind{kind}, nil
	}
	return nil, &meta.NoResourceMatchError{PartialResource: resource}
}
