package statefulset

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// errClaimDoomed means that a pod has to wait until the claim of its predecessor has been collected.
var errClaimDoomed = errors.New("the claim is about to be deleted")

// syncClaims creates the claims that a pod has yet to start with, and gives all of them the owner that the retention
// policy demands. The pod has no UID if it is about to be created.
func (r *reconciler) syncClaims(ctx context.Context, set *appsv1.StatefulSet, pod *corev1.Pod) error {
	unborn := pod.UID == ""
	starting := unborn || pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil && !condemned(set, pod)
	for i := range set.Spec.VolumeClaimTemplates {
		template := &set.Spec.VolumeClaimTemplates[i]
		claim, err := r.claims.Get(ctx, set.Namespace, claimName(template, pod))
		switch {
		case apierrors.IsNotFound(err) && starting:
			err = r.createClaim(ctx, set, pod, template)
		case err != nil:
			err = controller.IgnoreNotFound(err)
		case unborn && scaledAway(set, claim, pod):
			err = errClaimDoomed
		case unborn && claim.DeletionTimestamp != nil:
			err = fmt.Errorf("pvc %s is being deleted", claim.Name)
		default:
			err = r.updateOwners(ctx, set, pod, claim)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// createClaim sets the owner in the same write, so that no deletion of the set can leave the claim behind.
func (r *reconciler) createClaim(ctx context.Context, set *appsv1.StatefulSet, pod *corev1.Pod, template *corev1.PersistentVolumeClaim) error {
	claim := template.DeepCopy()
	claim.Namespace, claim.Name = set.Namespace, claimName(template, pod)
	claim.Labels = labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
	claim.OwnerReferences, _ = claimOwners(set, pod, claim)
	subject := events.About(client.StatefulSets.Resource, set)
	if _, err := r.claims.Create(ctx, claim); err != nil {
		r.events.Warning(subject, "FailedCreate", "create Claim %s for Pod %s in StatefulSet %s failed error: %v", claim.Name, pod.Name, set.Name, err)
		return fmt.Errorf("failed to create PVC %s: %w", claim.Name, err)
	}
	r.events.Normal(subject, "SuccessfulCreate", "create Claim %s Pod %s in StatefulSet %s success", claim.Name, pod.Name, set.Name)
	return nil
}

func (r *reconciler) updateOwners(ctx context.Context, set *appsv1.StatefulSet, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) error {
	owners, conflict := claimOwners(set, pod, claim)
	if conflict {
		r.events.Warning(events.About(client.StatefulSets.Resource, set), "ConflictingController",
			"PersistentVolumeClaim %s has a conflicting OwnerReference that acts as a managing controller, the retention policy is ignored for this claim", claim.Name)
	}
	if equality.Semantic.DeepEqual(owners, claim.OwnerReferences) {
		return nil
	}
	updated := *claim
	updated.OwnerReferences = owners
	_, err := r.claims.Update(ctx, &updated)
	return controller.IgnoreNotFound(err)
}

// claimOwners returns the owners that a claim should have, and whether another controller keeps the policy from applying.
func claimOwners(set *appsv1.StatefulSet, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) (owners []metav1.OwnerReference, conflict bool) {
	owners = slices.DeleteFunc(slices.Clone(claim.OwnerReferences), func(ref metav1.OwnerReference) bool {
		return ref.UID == set.UID || ref.Kind == client.Pods.Kind && ref.Name == pod.Name
	})
	var owner ownership.Owner
	switch policy := retention(set); {
	case policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType && condemned(set, pod):
		owner = ownership.Of(client.Pods, pod)
	case policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType:
		owner = ownership.Of(client.StatefulSets, set)
	default:
		return owners, false
	}
	if slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }) {
		return owners, true
	}
	return append(owners, owner.Reference()), false
}

// scaledAway reports whether a claim belongs to an earlier pod of the same name, which a scale-down deleted.
func scaledAway(set *appsv1.StatefulSet, claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) bool {
	key, owned := ownership.ControllerKey(claim, client.Pods.Resource)
	return owned && key.Name == pod.Name && retention(set).WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

func retention(set *appsv1.StatefulSet) appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return ptr.Deref(set.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
}
