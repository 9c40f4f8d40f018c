package rbac

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Restore gives an existing default object back whatever was taken from it, and keeps whatever was added. It leaves
// alone one whose autoupdate annotation is "false".
func (d Default) Restore(ctx context.Context, c client.Interface, existing client.Object) error {
	if existing.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] == "false" {
		return nil
	}
	wanted := partsOf(d.Object)
	if wanted.role != nil && *wanted.role != *partsOf(existing).role { // a binding's role cannot be changed
		if err := c.Delete(ctx, d.Resource, existing.GetNamespace(), existing.GetName(), metav1.DeleteOptions{}); err != nil {
			return err
		}
		_, err := c.Create(ctx, d.Resource, d.Object)
		return err
	}
	restored := object.Shallow(existing)
	restored.SetLabels(labels.Merge(d.Object.GetLabels(), existing.GetLabels()))
	restored.SetAnnotations(labels.Merge(d.Object.GetAnnotations(), existing.GetAnnotations()))
	changed := partsOf(restored).restore(wanted)
	if !changed && len(restored.GetLabels()) == len(existing.GetLabels()) && len(restored.GetAnnotations()) == len(existing.GetAnnotations()) {
		return nil
	}
	_, err := c.Update(ctx, d.Resource, "", restored)
	return err
}

// restore replaces the lists that it adds to, since they are shared.
func (p parts) restore(wanted parts) (changed bool) {
	if p.subjects != nil {
		return addMissing(p.subjects, *wanted.subjects)
	}
	if p.aggregation != nil && *wanted.aggregation != nil {
		var selectors []metav1.LabelSelector
		if *p.aggregation != nil {
			selectors = (*p.aggregation).ClusterRoleSelectors
		}
		changed = addMissing(&selectors, (*wanted.aggregation).ClusterRoleSelectors)
		*p.aggregation = &rbacv1.AggregationRule{ClusterRoleSelectors: selectors}
		return changed // its rules are the aggregation controller's
	}
	if p.aggregation != nil && *p.aggregation != nil {
		*p.aggregation, changed = nil, true // or the controller would take the default rules away again
	}
	if slices.EqualFunc(*p.rules, *wanted.rules, SameRule) {
		return changed
	}
	_, missing := validation.Covers(*p.rules, *wanted.rules)
	return addMissing(p.rules, missing) || changed
}

func addMissing[T any](list *[]T, wanted []T) (added bool) {
	for _, item := range wanted {
		if !slices.ContainsFunc(*list, func(held T) bool { return apiequality.Semantic.DeepEqual(held, item) }) {
			*list, added = append(slices.Clip(*list), item), true
		}
	}
	return added
}
