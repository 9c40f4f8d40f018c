package localprovisioner

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

// finalizer keeps a volume that is deleted before its claim until its folder is gone.
const finalizer = volumehelpers.PVDeletionProtectionFinalizer

// reclaim carries out the reclaim policy.
func (p *provisioner) reclaim(ctx context.Context, v *volume) error {
	if !localvolume.Owns(v) {
		return nil
	}
	deletes, protected := v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete, slices.Contains(v.Finalizers, finalizer)
	switch {
	case !deletes && protected:
		return p.setFinalizers(ctx, v, controller.Without(v.Finalizers, finalizer))
	case deletes && !protected && v.DeletionTimestamp == nil:
		return p.setFinalizers(ctx, v, append(slices.Clone(v.Finalizers), finalizer))
	}
	if doomed, err := p.doomed(ctx, v); !doomed {
		return err
	}
	subject := events.About(client.PersistentVolumes.Resource, v)
	node, err := p.nodes.Objects.Get(ctx, "", nodeOf(v))
	if apierrors.IsNotFound(err) {
		p.events.Warning(subject, "VolumeFailedDelete", "Node %s is gone, and the volume waits for its return; "+
			"to give the data up, set the reclaim policy to Retain and delete the volume", nodeOf(v))
		return nil
	} else if err != nil {
		return err
	}
	switch key := localvolume.RemovalKey(v.Name); node.Annotations[key] {
	case "":
		_, err = controller.PatchMetadata(ctx, p.env.Client, client.Nodes.Resource, node, "annotations", map[string]string{key: localvolume.Requested})
	case localvolume.Requested:
	case localvolume.Removed:
		err = p.forget(ctx, v)
	default:
		p.events.Warning(subject, "VolumeFailedDelete", "Node %s cannot remove the folder, and will try again: %s", node.Name, node.Annotations[key])
	}
	return err
}

// doomed reports whether the policy demands that a volume's data go now.
func (p *provisioner) doomed(ctx context.Context, v *volume) (bool, error) {
	ref := v.Spec.ClaimRef
	switch {
	case !localvolume.Owns(v) || v.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
		return false, nil
	case ref == nil || ref.UID == "":
		return v.DeletionTimestamp != nil && v.Status.Phase == corev1.VolumeAvailable, nil
	case v.Status.Phase != corev1.VolumeReleased && v.Status.Phase != corev1.VolumeFailed:
		return false, nil
	}
	// The phase lags when a user hands a released volume to a new claim.
	c, err := p.claims.Objects.GetLatest(ctx, ref.Namespace, ref.Name)
	if err != nil {
		return apierrors.IsNotFound(err), controller.IgnoreNotFound(err)
	}
	return c.UID != ref.UID || c.Spec.VolumeName != "" && c.Spec.VolumeName != v.Name, nil
}

// forget removes the object of a volume whose folder is gone.
func (p *provisioner) forget(ctx context.Context, v *volume) error {
	if v.DeletionTimestamp == nil {
		return controller.DeleteUnchanged(ctx, p.env.Client, client.PersistentVolumes.Resource, v, metav1.DeletePropagationBackground)
	}
	return p.setFinalizers(ctx, v, controller.Without(v.Finalizers, finalizer))
}

func (p *provisioner) setFinalizers(ctx context.Context, v *volume, finalizers []string) error {
	if slices.Equal(finalizers, v.Finalizers) {
		return nil
	}
	updated := *v
	updated.Finalizers = finalizers
	_, err := p.volumes.Objects.Update(ctx, &updated)
	return controller.IgnoreNotFound(err)
}

// withdrawRequests takes off a Node the removals of volumes that are gone, or are to be kept after all.
func (p *provisioner) withdrawRequests(ctx context.Context, node *corev1.Node) error {
	withdrawn := map[string]any{}
	for name := range localvolume.Removals(node) {
		v, err := p.volumes.Objects.Get(ctx, "", name)
		doomed := false
		if err == nil {
			doomed, err = p.doomed(ctx, v)
		}
		if controller.IgnoreNotFound(err) != nil {
			return err
		}
		if !doomed {
			withdrawn[localvolume.RemovalKey(name)] = nil
		}
	}
	if len(withdrawn) == 0 {
		return nil
	}
	_, err := controller.PatchMetadata(ctx, p.env.Client, client.Nodes.Resource, node, "annotations", withdrawn)
	return err
}
