package controllers

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
)

func controlledBy(r client.Resource, owner metav1.Object) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, r.GroupVersionKind())
}

// inCluster makes an object go with the Cluster, without making that its controller.
func (p *pass) inCluster() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: api.Clusters.GroupVersion().String(), Kind: api.Clusters.Kind, Name: p.cluster.Name, UID: p.cluster.UID}
}

func hasOwner(obj metav1.Object, owner metav1.OwnerReference) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID })
}

func addOwner(obj metav1.Object, owner metav1.OwnerReference) {
	if !hasOwner(obj, owner) {
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), owner))
	}
}

func ownedBy[T metav1.Object](owner metav1.Object, objects []T) []T {
	return where(objects, func(obj T) bool { return metav1.IsControlledBy(obj, owner) })
}

func selectedBy[T metav1.Object](selector metav1.LabelSelector, objects []T) []T {
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	return where(objects, func(obj T) bool { return err == nil && parsed.Matches(labels.Set(obj.GetLabels())) })
}

// adopt gives a controller to the selected objects that have none.
func adopt[T metav1.Object](owner metav1.OwnerReference, selector metav1.LabelSelector, objects []T) {
	for _, obj := range living(selectedBy(selector, objects)) {
		if metav1.GetControllerOfNoCopy(obj) == nil {
			addOwner(obj, owner)
		}
	}
}

func removeAll[T metav1.Object](p *pass, objects []T) (err error) {
	for _, obj := range objects {
		err = errors.Join(err, p.remove(obj))
	}
	return err
}

// dissolve lets a deleted owner go once its dependents have gone, or at once if they are to be orphaned.
func dissolve[T metav1.Object](p *pass, owner metav1.Object, finalizer string, dependents []T) error {
	if len(dependents) == 0 || slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		release(owner, finalizer)
		return nil
	}
	return removeAll(p, dependents)
}
