package volumebinder

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

func (r *reconciler) syncClaim(ctx context.Context, c *claim) error {
	if c.Spec.VolumeName == "" {
		if !unbound(c) {
			return r.markLost(ctx, c, "ClaimLost", "Bound claim has lost reference to PersistentVolume. Data on the volume is lost!")
		}
		return r.findVolume(ctx, c)
	}
	v, err := r.volumes.Objects.GetLatest(ctx, "", c.Spec.VolumeName)
	if controller.IgnoreNotFound(err) != nil {
		return err
	}
	subject := events.About(client.PersistentVolumeClaims.Resource, c)
	switch {
	case v == nil && unbound(c):
	case v == nil:
		return r.markLost(ctx, c, "ClaimLost", "Bound claim has lost its PersistentVolume. Data on the volume is lost!")
	case v.Spec.ClaimRef == nil && unbound(c) && mismatch(v, c) != "":
		r.events.Warning(subject, "VolumeMismatch", "Cannot bind to requested volume %q: %s", v.Name, mismatch(v, c))
	case v.Spec.ClaimRef == nil || volumehelpers.IsVolumeBoundToClaim(v, c):
		return r.bind(ctx, v, c)
	case unbound(c):
		r.events.Warning(subject, "FailedBinding", "volume %q already bound to a different claim.", v.Name)
	default:
		return r.markLost(ctx, c, "ClaimMisbound", "Two claims are bound to the same volume, this one is bound incorrectly")
	}
	return nil
}

func (r *reconciler) findVolume(ctx context.Context, c *claim) error {
	if c.DeletionTimestamp != nil {
		return nil
	}
	classes, classesErr := r.classes.List(ctx, "")
	volumes, volumesErr := r.volumes.Objects.List(ctx, "")
	if err := errors.Join(classesErr, volumesErr); err != nil {
		return err
	}
	className := volumehelpers.GetPersistentVolumeClaimClass(c)
	var class *storagev1.StorageClass
	if i := slices.IndexFunc(classes, func(class *storagev1.StorageClass) bool { return class.Name == className }); i >= 0 {
		class = classes[i]
	}
	delayed := class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	v, err := bestVolume(c, volumes, delayed)
	if err != nil {
		return err
	}
	subject := events.About(client.PersistentVolumeClaims.Resource, c)
	switch fallback := localvolume.DefaultClass(classes); {
	case v != nil:
		return r.bind(ctx, v, c)
	case fallback != nil && !volumehelpers.PersistentVolumeClaimHasClass(c):
		updated := *c
		updated.Spec.StorageClassName = new(fallback.Name)
		_, err = r.claims.Objects.Update(ctx, &updated)
	case className == "":
		r.events.Normal(subject, "FailedBinding", "no persistent volumes available for this claim and no storage class is set")
	case class == nil:
		r.events.Warning(subject, "ProvisioningFailed", "storageclass.storage.k8s.io %q not found", className)
	case delayed && !volumehelpers.IsDelayBindingProvisioning(c):
		err = r.explainDelay(ctx, c)
	default:
		err = r.requestProvisioning(ctx, c, class.Provisioner)
	}
	return err
}

func (r *reconciler) explainDelay(ctx context.Context, c *claim) error {
	unscheduled, err := client.Pods.On(r.env.Client).Lookup(ctx, client.PodsByNode, "")
	var consumers []string
	for _, pod := range unscheduled {
		if pod.Namespace == c.Namespace && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return podstate.ClaimName(pod, &v) == c.Name }) {
			consumers = append(consumers, pod.Name)
		}
	}
	slices.Sort(consumers)
	switch subject := events.About(client.PersistentVolumeClaims.Resource, c); len(consumers) {
	case 0:
		r.events.Normal(subject, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
	case 1:
		r.events.Normal(subject, "WaitForPodScheduled", "waiting for pod %s to be scheduled", consumers[0])
	default:
		r.events.Normal(subject, "WaitForPodScheduled", "waiting for pods %s to be scheduled", strings.Join(consumers, ","))
	}
	return err
}

func (r *reconciler) requestProvisioning(ctx context.Context, c *claim, provisioner string) error {
	subject := events.About(client.PersistentVolumeClaims.Resource, c)
	if inTree(provisioner) {
		r.events.Warning(subject, "ProvisioningFailed", "no volume plugin matched name: %s", provisioner)
		return nil
	}
	if c.Annotations[volumehelpers.AnnStorageProvisioner] == provisioner {
		r.events.Normal(subject, "ExternalProvisioning", "Waiting for a volume to be created either by the external provisioner '%s' or manually "+
			"by the system administrator. If volume creation is delayed, please verify that the provisioner is running and correctly registered.", provisioner)
		return nil
	}
	updated := *c
	updated.Annotations = labels.Merge(c.Annotations, labels.Set{
		volumehelpers.AnnStorageProvisioner: provisioner, volumehelpers.AnnBetaStorageProvisioner: provisioner,
	})
	_, err := r.claims.Objects.Update(ctx, &updated)
	return err
}

// bind does whichever of the writes of a binding are still missing.
func (r *reconciler) bind(ctx context.Context, v *volume, c *claim) (err error) {
	if reserved := reservedFor(v, c); reserved != nil {
		if v, err = r.volumes.Objects.Update(ctx, reserved); err != nil {
			return err
		}
	}
	if err := r.setPhase(ctx, v, corev1.VolumeBound, ""); err != nil {
		return err
	}
	if bound := boundTo(c, v); bound != nil {
		if c, err = r.claims.Objects.Update(ctx, bound); err != nil {
			return err
		}
	}
	return r.setStatus(ctx, c, boundStatus(c, v))
}

func (r *reconciler) markLost(ctx context.Context, c *claim, reason, message string) error {
	if c.Status.Phase == corev1.ClaimLost {
		return nil
	}
	status := c.Status
	status.Phase, status.AccessModes, status.Capacity = corev1.ClaimLost, nil, nil
	if err := r.setStatus(ctx, c, status); err != nil {
		return err
	}
	r.events.Warning(events.About(client.PersistentVolumeClaims.Resource, c), reason, "%s", message)
	return nil
}

func (r *reconciler) setStatus(ctx context.Context, c *claim, status corev1.PersistentVolumeClaimStatus) error {
	if equality.Semantic.DeepEqual(status, c.Status) {
		return nil
	}
	updated := *c
	updated.Status = status
	_, err := r.claims.Objects.UpdateStatus(ctx, &updated)
	return err
}
