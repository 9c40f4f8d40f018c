package volumebinder

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

func (r *reconciler) syncVolume(ctx context.Context, v *volume) error {
	ref := v.Spec.ClaimRef
	if ref == nil || ref.UID == "" {
		return r.setPhase(ctx, v, corev1.VolumeAvailable, "")
	}
	// Releasing a volume may destroy its data, so the claim's absence must be certain.
	c, err := r.claims.Objects.GetLatest(ctx, ref.Namespace, ref.Name)
	if controller.IgnoreNotFound(err) != nil {
		return err
	}
	switch {
	case c == nil || c.UID != ref.UID:
		return r.release(ctx, v)
	case c.Spec.VolumeName == "":
		return nil // the claim's own sync completes the binding
	case c.Spec.VolumeName == v.Name:
		return r.setPhase(ctx, v, corev1.VolumeBound, "")
	case metav1.HasAnnotation(v.ObjectMeta, volumehelpers.AnnDynamicallyProvisioned) && v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		return r.release(ctx, v)
	}
	_, err = r.volumes.Objects.Update(ctx, unreserved(v))
	return err
}

// release leaves the deletion of a volume to its provisioner. Pinnace has no plugins that delete or scrub storage.
func (r *reconciler) release(ctx context.Context, v *volume) error {
	var reason, message string
	provisioner := v.Annotations[volumehelpers.AnnDynamicallyProvisioned]
	switch policy := v.Spec.PersistentVolumeReclaimPolicy; {
	case v.Status.Phase == corev1.VolumeFailed:
		return nil
	case policy == corev1.PersistentVolumeReclaimRecycle:
		reason, message = "VolumeFailedRecycle", "No recycler plugin found for the volume!"
	case policy == corev1.PersistentVolumeReclaimDelete && (provisioner == "" || inTree(provisioner)):
		reason, message = "VolumeFailedDelete", fmt.Sprintf("error getting deleter volume plugin for volume %q: no volume plugin matched", v.Name)
	default:
		return r.setPhase(ctx, v, corev1.VolumeReleased, "")
	}
	if err := r.setPhase(ctx, v, corev1.VolumeFailed, message); err != nil {
		return err
	}
	r.events.Warning(events.About(client.PersistentVolumes.Resource, v), reason, "%s", message)
	return nil
}

func (r *reconciler) setPhase(ctx context.Context, v *volume, phase corev1.PersistentVolumePhase, message string) error {
	if v.Status.Phase == phase {
		return nil
	}
	updated := *v
	updated.Status.Phase, updated.Status.Message = phase, message
	_, err := r.volumes.Objects.UpdateStatus(ctx, &updated)
	return err
}
