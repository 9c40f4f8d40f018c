// Package expansion keeps the record of a volume's growth in the status of its claim.
package expansion

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Record is a claim whose status is being changed.
type Record struct {
	old, claim *corev1.PersistentVolumeClaim
}

// Of starts from the claim's present status.
func Of(claim *corev1.PersistentVolumeClaim) Record { return Record{claim, claim.DeepCopy()} }

// Allocate sets the size that the volume is to get.
func (r Record) Allocate(size resource.Quantity) Record {
	r.claim.Status.AllocatedResources = with(r.claim.Status.AllocatedResources, size)
	return r
}

// Enter sets the stage that the expansion is in.
func (r Record) Enter(stage corev1.ClaimResourceStatus) Record {
	r.claim.Status.AllocatedResourceStatuses = with(r.claim.Status.AllocatedResourceStatuses, stage)
	return r
}

// Fail sets a condition that says what went wrong.
func (r Record) Fail(kind corev1.PersistentVolumeClaimConditionType, message string, now metav1.Time) Record {
	conditions := r.claim.Status.Conditions
	if i := slices.IndexFunc(conditions, func(c corev1.PersistentVolumeClaimCondition) bool { return c.Type == kind }); i >= 0 {
		conditions[i].Message = message
		return r
	}
	r.claim.Status.Conditions = append(conditions, corev1.PersistentVolumeClaimCondition{
		Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now, Message: message,
	})
	return r
}

// Finish sets the new capacity, and removes the stage and the conditions of the expansion.
func (r Record) Finish(size resource.Quantity) Record {
	status := &r.claim.Status
	status.Capacity = with(status.Capacity, size)
	delete(status.AllocatedResourceStatuses, corev1.ResourceStorage)
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool {
		return c.Type == corev1.PersistentVolumeClaimResizing || c.Type == corev1.PersistentVolumeClaimFileSystemResizePending ||
			c.Type == corev1.PersistentVolumeClaimControllerResizeError || c.Type == corev1.PersistentVolumeClaimNodeResizeError
	})
	return r
}

// Save writes the status if it has changed, and returns the claim as it then is.
func (r Record) Save(ctx context.Context, c client.Interface) (*corev1.PersistentVolumeClaim, error) {
	if equality.Semantic.DeepEqual(r.old.Status, r.claim.Status) {
		return r.old, nil
	}
	return client.PersistentVolumeClaims.On(c).UpdateStatus(ctx, r.claim)
}

func with[M ~map[corev1.ResourceName]V, V any](entries M, storage V) M {
	if entries == nil {
		entries = M{}
	}
	entries[corev1.ResourceStorage] = storage
	return entries
}
