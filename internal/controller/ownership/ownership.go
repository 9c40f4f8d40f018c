// Package ownership links controllers to their dependents: it finds, adopts and releases them, and wakes the
// controller when one changes.
package ownership

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Owner is an object that controls others.
type Owner struct {
	Resource client.Resource
	metav1.Object
}

// Of pairs an object with its kind.
func Of[T client.Object](kind client.Kind[T], obj T) Owner { return Owner{kind.Resource, obj} }

// Reference is the owner reference that makes the owner a dependent's controller.
func (o Owner) Reference() metav1.OwnerReference {
	return *metav1.NewControllerRef(o.Object, o.Resource.GroupVersionKind())
}

// Subject refers to the owner in an event.
func (o Owner) Subject() corev1.ObjectReference { return events.About(o.Resource, o.Object) }

// ControllerKey returns the key of a dependent's controller, if it has one of this kind.
func ControllerKey(dependent metav1.Object, kind client.Resource) (controller.Key, bool) {
	ref := metav1.GetControllerOfNoCopy(dependent)
	if ref == nil || ref.Kind != kind.Kind {
		return controller.Key{}, false
	}
	return controller.Key{Namespace: dependent.GetNamespace(), Name: ref.Name}, true
}

// Controlled returns the objects of a kind that an owner controls, in no fixed order.
func Controlled[T client.Object](ctx context.Context, c client.Interface, kind client.Kind[T], owner metav1.Object) ([]T, error) {
	owned, err := kind.On(c).Lookup(ctx, client.ByOwner, string(owner.GetUID()))
	return slices.DeleteFunc(owned, func(obj T) bool {
		return obj.GetNamespace() != owner.GetNamespace() || !metav1.IsControlledBy(obj, owner)
	}), err
}

// Disown removes a dependent's references to some owners.
func Disown(ctx context.Context, c client.Interface, resource client.Resource, dependent metav1.Object, owners ...types.UID) error {
	_, err := controller.PatchMetadata(ctx, c, resource, dependent, "ownerReferences", referencesWithout(dependent, owners...))
	return controller.IgnoreNotFound(err)
}

func referencesWithout(dependent metav1.Object, owners ...types.UID) []metav1.OwnerReference {
	var kept []metav1.OwnerReference
	for _, ref := range dependent.GetOwnerReferences() {
		if !slices.Contains(owners, ref.UID) {
			kept = append(kept, ref)
		}
	}
	return kept
}

// Waker returns a handler for dependents. It wakes their controller, or for an orphan each owner that may adopt it.
func Waker[D, O client.Object](ctx context.Context, loop *controller.Loop[O], selector func(O) labels.Selector) func(old, current D) {
	return func(old, current D) {
		for _, dependent := range controller.Versions(old, current) {
			if key, ok := ControllerKey(dependent, loop.Kind.Resource); ok {
				loop.Add(key)
			}
		}
		if !controller.Exists(current) || !adoptable(current) {
			return
		}
		if controller.Exists(old) && adoptable(old) && maps.Equal(old.GetLabels(), current.GetLabels()) {
			return
		}
		loop.AddWhere(ctx, current.GetNamespace(), func(owner O) bool {
			return selector(owner).Matches(labels.Set(current.GetLabels()))
		})
	}
}
