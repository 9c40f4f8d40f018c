package ownership

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
)

var orphansByNamespace = &client.Index{Keys: func(obj client.Object) []string {
	if !adoptable(obj) {
		return nil
	}
	return []string{obj.GetNamespace()}
}}

func adoptable(obj metav1.Object) bool {
	return metav1.GetControllerOfNoCopy(obj) == nil && obj.GetDeletionTimestamp() == nil
}

// Matching adapts a label selector for Claim.
func Matching[T client.Object](selector labels.Selector) func(T) bool {
	return func(obj T) bool { return selector.Matches(labels.Set(obj.GetLabels())) }
}

// Claim returns the objects that match and that the owner controls, in no fixed order. First it adopts the orphans
// that match and releases its dependents that do not, unless the owner is being deleted.
func Claim[T client.Object](ctx context.Context, c client.Interface, kind client.Kind[T], owner Owner, matches func(T) bool) ([]T, error) {
	// Orphans come first: the other order could count one that is released in between twice.
	orphans, err := kind.On(c).Lookup(ctx, orphansByNamespace, owner.GetNamespace())
	if err != nil {
		return nil, err
	}
	orphans = slices.DeleteFunc(orphans, func(obj T) bool { return !matches(obj) })
	active := owner.GetDeletionTimestamp() == nil
	if active && len(orphans) > 0 {
		if err := adopt(ctx, c, kind, owner, orphans); err != nil {
			return nil, err
		}
	}
	controlled, err := Controlled(ctx, c, kind, owner.Object)
	if err != nil {
		return nil, err
	}
	var strays []T
	kept := controlled[:0]
	for _, obj := range controlled {
		if matches(obj) {
			kept = append(kept, obj)
		} else if active {
			strays = append(strays, obj)
		}
	}
	return kept, parallel.Each(strays, func(obj T) error { return Disown(ctx, c, kind.Resource, obj, owner.GetUID()) })
}

func adopt[T client.Object](ctx context.Context, c client.Interface, kind client.Kind[T], owner Owner, orphans []T) error {
	// These may be the very dependents that the owner's deletion has just orphaned.
	latest, err := c.GetLatest(ctx, owner.Resource, owner.GetNamespace(), owner.GetName())
	if err != nil {
		return err
	}
	if latest.GetUID() != owner.GetUID() || latest.GetDeletionTimestamp() != nil {
		return fmt.Errorf("%s %s was deleted and adopts nothing", owner.Resource.Kind, owner.GetName())
	}
	return parallel.Each(orphans, func(obj T) error {
		refs := append(referencesWithout(obj, owner.GetUID()), owner.Reference())
		_, err := controller.PatchMetadata(ctx, c, kind.Resource, obj, "ownerReferences", refs)
		return controller.IgnoreNotFound(err)
	})
}
