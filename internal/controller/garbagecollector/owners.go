package garbagecollector

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
)

func (c *collector) orphanDependents(ctx context.Context, owner node) error {
	dependents, err := c.dependentsOf(ctx, owner.GetUID())
	if err != nil {
		return err
	}
	err = parallel.Each(dependents, func(n node) error { return ownership.Disown(ctx, c.client, n.resource, n, owner.GetUID()) })
	if err != nil {
		return err
	}
	return c.removeFinalizer(ctx, owner, metav1.FinalizerOrphanDependents)
}

// deleteDependentsFirst lets an owner go once no dependent blocks it. One that waits for the owner in turn does not.
func (c *collector) deleteDependentsFirst(ctx context.Context, owner node) error {
	dependents, err := c.dependentsOf(ctx, owner.GetUID())
	if err != nil {
		return err
	}
	blocked := false
	for _, dependent := range dependents {
		if dependent.GetDeletionTimestamp() == nil {
			c.objects.Add(dependent.address())
		}
		if !blocked && holdsUp(dependent, owner) {
			cycle, err := c.waitsFor(ctx, dependent, owner.GetUID(), sets.New[types.UID]())
			if err != nil {
				return err
			}
			blocked = !cycle
		}
	}
	if blocked {
		return nil
	}
	return c.removeFinalizer(ctx, owner, metav1.FinalizerDeleteDependents)
}

// waitsFor reports whether a chain of foreground deletions leads from n to the target.
func (c *collector) waitsFor(ctx context.Context, n node, target types.UID, visited sets.Set[types.UID]) (bool, error) {
	if n.GetUID() == target {
		return true, nil
	}
	if !waitsForDependents(n) || visited.Has(n.GetUID()) {
		return false, nil
	}
	visited.Insert(n.GetUID())
	dependents, err := c.dependentsOf(ctx, n.GetUID())
	for _, dependent := range dependents {
		if holdsUp(dependent, n) {
			if found, err := c.waitsFor(ctx, dependent, target, visited); found || err != nil {
				return found, err
			}
		}
	}
	return false, err
}

func (c *collector) removeFinalizer(ctx context.Context, n node, finalizer string) error {
	_, err := controller.PatchMetadata(ctx, c.client, n.resource, n, "finalizers", controller.Without(n.GetFinalizers(), finalizer))
	return controller.IgnoreNotFound(err)
}
