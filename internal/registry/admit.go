package registry

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// review is one request as the admission chain sees it.
type review struct {
	target    Target
	operation admission.Operation
	options   runtime.Object
	dryRun    bool
}

func optionsType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: kind}
}

func (w *Write) createReview() review {
	options := &metav1.CreateOptions{TypeMeta: optionsType("CreateOptions"), DryRun: w.dryRunOption(), FieldManager: w.Manager, FieldValidation: w.FieldValidation}
	return review{target: w.Target, operation: admission.Create, options: options, dryRun: w.DryRun}
}

func (w *Write) updateReview() review {
	options := &metav1.UpdateOptions{TypeMeta: optionsType("UpdateOptions"), DryRun: w.dryRunOption(), FieldManager: w.Manager, FieldValidation: w.FieldValidation}
	return review{target: w.Target, operation: admission.Update, options: options, dryRun: w.DryRun}
}

func (v review) attributes(ctx context.Context, kind schema.GroupVersionKind, obj, old runtime.Object) admission.Attributes {
	t := v.target
	namespace := t.Namespace
	if t.Kind.GroupResource() == (schema.GroupResource{Resource: "namespaces"}) {
		namespace = t.Name // a namespace is its own
	}
	return admission.NewAttributesRecord(obj, old, kind, namespace, t.Name, t.Kind.GroupVersionResource(), t.Subresource, v.operation, v.options, v.dryRun, userOf(ctx))
}

// mutate runs mutating admission, which changes obj in place.
func (r *Registry) mutate(ctx context.Context, v review, obj, old object.Object) error {
	chain, ok := r.admission.(admission.MutationInterface)
	if !ok || !chain.Handles(v.operation) {
		return nil
	}
	kind := v.target.BodyKind()
	if obj == nil {
		return chain.Admit(ctx, v.attributes(ctx, kind.GroupVersionKind(), nil, old), scheme{r, kind})
	}
	owners := obj.GetManagedFields()
	if err := chain.Admit(ctx, v.attributes(ctx, kind.GroupVersionKind(), obj, old), scheme{r, kind}); err != nil {
		return err
	}
	object.ClearKind(obj)
	if changed := obj.GetManagedFields(); !sameOwnership(owners, changed) {
		if err := managedfields.ValidateManagedFields(changed); err != nil {
			obj.SetManagedFields(owners)
			warning.AddWarning(ctx, "", fmt.Sprintf(".metadata.managedFields was in an invalid state after admission; this could be caused by an outdated mutating admission controller; please fix your requests: %v", err))
		}
	}
	_, err := r.prune(kind, obj)
	return err
}

// approve runs validating admission.
func (r *Registry) approve(ctx context.Context, v review, obj, old object.Object) error {
	chain, ok := r.admission.(admission.ValidationInterface)
	if !ok || !chain.Handles(v.operation) {
		return nil
	}
	kind := v.target.BodyKind()
	return chain.Validate(ctx, v.attributes(ctx, kind.GroupVersionKind(), obj, old), scheme{r, kind})
}

// AdmitStream runs admission for a connection, such as an exec. The options state their own kind.
func (r *Registry) AdmitStream(ctx context.Context, t Target, options runtime.Object) error {
	attributes := review{target: t, operation: admission.Connect}.attributes(ctx, options.GetObjectKind().GroupVersionKind(), options, nil)
	if !r.admission.Handles(admission.Connect) {
		return nil
	}
	if chain, ok := r.admission.(admission.MutationInterface); ok {
		if err := chain.Admit(ctx, attributes, streamScheme(options)); err != nil {
			return err
		}
	}
	if chain, ok := r.admission.(admission.ValidationInterface); ok {
		return chain.Validate(ctx, attributes, streamScheme(options))
	}
	return nil
}
