package registry

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Answerer acts on a valid, admitted object of a transient kind. It may change the object, and returns it or a
// *metav1.Status.
type Answerer func(ctx context.Context, w Write, obj object.Object) (runtime.Object, error)

// Provider gives the objects of a transient kind that can be read.
type Provider func(ctx context.Context) []object.Object

// Answer sets who answers a transient kind. For an action, the resource is such as "serviceaccounts/token".
func (r *Registry) Answer(resource schema.GroupResource, answerer Answerer) {
	r.answerers[resource] = answerer
}

// Provide sets where the objects of a transient kind come from.
func (r *Registry) Provide(resource schema.GroupResource, provider Provider) {
	r.providers[resource] = provider
}

// Post sends an object to a transient kind or an action. It takes obj over.
func (r *Registry) Post(ctx context.Context, w Write, obj object.Object) (runtime.Object, error) {
	kind, resource := w.BodyKind(), w.Kind.GroupResource()
	if w.Subresource == "" {
		w.Name = obj.GetName()
	} else {
		resource.Resource += "/" + w.Subresource
	}
	answer := r.answerers[resource]
	if answer == nil {
		return nil, apierrors.NewMethodNotSupported(resource, "create")
	}
	if err := placeIn(w.Namespace, obj); err != nil {
		return nil, err
	}
	if name := obj.GetName(); name != w.Name && name != "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("name in URL does not match name in %s object", kind.Name))
	}
	r.applyDefaults(kind, obj)
	sent := object.Copy(obj)
	if err := r.mutate(ctx, w.createReview(), obj, nil); err != nil {
		return nil, err
	}
	request := r.ruleRequest(ctx, kind, w.DryRun, w.key())
	if kind.Prepare != nil {
		kind.Prepare(request, obj, nil)
	}
	if kind.Validate != nil {
		if errs := kind.Validate(request, obj, nil); len(errs) > 0 {
			return nil, Invalid(kind.GroupVersionKind().GroupKind(), obj.GetName(), errs)
		}
	}
	if err := r.approve(ctx, w.createReview(), obj, nil); err != nil {
		return nil, err
	}
	result, err := answer(ctx, w, obj)
	// Ownership matters only to a client that gets its object back, which spares every binding the cost.
	if answered, ok := result.(object.Object); ok && err == nil {
		err = r.track(&w, sent, nil)
		answered.SetManagedFields(sent.GetManagedFields())
	}
	return result, err
}

func created() *metav1.Status {
	return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}
}
