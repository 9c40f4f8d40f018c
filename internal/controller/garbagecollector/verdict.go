package garbagecollector

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// ownerState is what is known of one owner.
type ownerState int

const (
	present ownerState = iota // it exists, or nothing proves that it does not
	absent
	waiting // it is being deleted in the foreground
)

// verdict says what becomes of an object: it is deleted, or kept without some owners.
type verdict struct {
	delete bool
	policy metav1.DeletionPropagation
	disown []types.UID
}

// judge decides on an object, given the state of each of its owners in order.
func judge(obj metav1.Object, owners []ownerState, hasDependents bool) verdict {
	if len(owners) == 0 || slices.Contains(owners, present) {
		var kept verdict
		for i, ref := range obj.GetOwnerReferences() {
			if owners[i] != present {
				kept.disown = append(kept.disown, ref.UID)
			}
		}
		return kept
	}
	policy := metav1.DeletePropagationBackground
	switch finalizers := obj.GetFinalizers(); {
	case hasDependents && slices.Contains(owners, waiting):
		policy = metav1.DeletePropagationForeground
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	}
	return verdict{delete: true, policy: policy}
}

func waitsForDependents(obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

func orphansDependents(obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

func blocks(ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) }

func sameLink(a, b metav1.OwnerReference) bool {
	return a.UID == b.UID && a.Name == b.Name && a.Kind == b.Kind && a.APIVersion == b.APIVersion && blocks(a) == blocks(b)
}

// holdsUp reports whether an owner's foreground deletion has to wait for a dependent.
func holdsUp(dependent, owner metav1.Object) bool {
	if owner.GetNamespace() != "" && owner.GetNamespace() != dependent.GetNamespace() {
		return false
	}
	return slices.ContainsFunc(dependent.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.GetUID() && blocks(ref)
	})
}

func ownerAddress(resource client.Resource, ref metav1.OwnerReference, dependent metav1.Object) address {
	at := address{resource, controller.Key{Name: ref.Name}}
	if resource.Namespaced {
		at.Namespace = dependent.GetNamespace()
	}
	return at
}
