package garbagecollector

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// collect deletes an object if none of its owners is left.
func (c *collector) collect(ctx context.Context, n node) error {
	var owners []ownerState
	for _, ref := range n.GetOwnerReferences() {
		state, err := c.stateOfOwner(ctx, ref, n)
		if err != nil {
			return err
		}
		owners = append(owners, state)
	}
	var dependents []node
	if slices.Contains(owners, waiting) {
		var err error
		if dependents, err = c.dependentsOf(ctx, n.GetUID()); err != nil {
			return err
		}
	}
	// Both writes fail if the object has changed, as it has if it was given another owner meanwhile.
	switch v := judge(n, owners, len(dependents) > 0); {
	case v.delete:
		return controller.DeleteUnchanged(ctx, c.client, n.resource, n, v.policy)
	case len(v.disown) > 0:
		return ownership.Disown(ctx, c.client, n.resource, n, v.disown...)
	}
	return nil
}

func (c *collector) stateOfOwner(ctx context.Context, ref metav1.OwnerReference, dependent node) (ownerState, error) {
	if _, removed := c.removed.Get(ref.UID); removed {
		return absent, nil
	}
	resource, known := c.resources.OfOwner(ref)
	if !known {
		c.setUnresolved(dependent.address(), true)
		if _, known := c.resources.OfOwner(ref); known {
			c.objects.Add(dependent.address()) // the kind came just before the object was noted
		}
		return present, nil
	}
	if resource.Namespaced && !dependent.resource.Namespaced {
		return present, c.warnIfElsewhere(ctx, resource, ref, dependent)
	}
	at := ownerAddress(resource, ref, dependent)
	owner, err := c.client.Get(ctx, resource, at.Namespace, at.Name)
	if err != nil || owner.GetUID() != ref.UID {
		owner, err = c.client.GetLatest(ctx, resource, at.Namespace, at.Name)
	}
	switch {
	case err == nil && owner.GetUID() == ref.UID && waitsForDependents(owner):
		return waiting, nil
	case err == nil && owner.GetUID() == ref.UID:
		return present, nil
	case err != nil && !objectMissing(err, ref.Name):
		return present, err
	}
	return absent, c.warnIfElsewhere(ctx, resource, ref, dependent)
}

// objectMissing tells the 404 for an object from that for a resource that is not served, which proves nothing.
func objectMissing(err error, name string) bool {
	return apierrors.IsNotFound(err) && strings.HasSuffix(err.Error(), fmt.Sprintf("%q not found", name))
}

// warnIfElsewhere reports a reference across namespaces, which Kubernetes does not follow.
func (c *collector) warnIfElsewhere(ctx context.Context, resource client.Resource, ref metav1.OwnerReference, dependent node) error {
	if !resource.Namespaced {
		return nil
	}
	candidates, err := c.client.List(ctx, resource, "")
	if slices.ContainsFunc(candidates, func(obj client.Object) bool {
		return obj.GetUID() == ref.UID && obj.GetNamespace() != dependent.GetNamespace()
	}) {
		c.events.Warning(events.About(dependent.resource, dependent), "OwnerRefInvalidNamespace",
			"ownerRef [%s/%s, namespace: %s, name: %s, uid: %s] does not exist in namespace %q",
			ref.APIVersion, ref.Kind, dependent.GetNamespace(), ref.Name, ref.UID, dependent.GetNamespace())
	}
	return err
}
