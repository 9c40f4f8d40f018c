package controller

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// IgnoreNotFound drops the error that says that an object is gone already.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// IgnoreAlreadyExists drops the error that says that an object is there already.
func IgnoreAlreadyExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// NamespaceTerminating reports whether a creation was refused because its namespace is being deleted.
func NamespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Delete deletes an object, and never a later one of the same name. Its dependents go in the background.
func Delete(ctx context.Context, c client.Interface, resource client.Resource, obj metav1.Object) error {
	return IgnoreNotFound(c.Delete(ctx, resource, obj.GetNamespace(), obj.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(obj.GetUID())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}

// DeleteUnchanged deletes an object only if it is still the version that the decision was based on.
func DeleteUnchanged(ctx context.Context, c client.Interface, resource client.Resource, obj metav1.Object, policy metav1.DeletionPropagation) error {
	return IgnoreNotFound(c.Delete(ctx, resource, obj.GetNamespace(), obj.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())},
		PropagationPolicy: &policy,
	}))
}

// PatchMetadata merges a value into one field of the metadata of an object of any kind, unless the object has
// changed. A list is replaced whole.
func PatchMetadata(ctx context.Context, c client.Interface, resource client.Resource, obj metav1.Object, field string, value any) (client.Object, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": obj.GetResourceVersion(), field: value}})
	if err != nil {
		return nil, err
	}
	return c.Patch(ctx, resource, "", obj.GetNamespace(), obj.GetName(), types.MergePatchType, patch)
}

// Without returns a copy of a list, such as of finalizers, that lacks an item.
func Without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

// With returns a copy of labels or annotations in which a key is set.
func With(entries map[string]string, key, value string) map[string]string {
	return labels.Merge(entries, labels.Set{key: value})
}
