package localprovisioner

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/expansion"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

func grown(c *claim) bool {
	return c.Status.Phase == corev1.ClaimBound && c.Spec.Resources.Requests.Storage().Cmp(*c.Status.Capacity.Storage()) > 0
}

// expand needs nothing of the node, since a folder has no size of its own.
func (p *provisioner) expand(ctx context.Context, c *claim) error {
	size := *c.Spec.Resources.Requests.Storage()
	v, err := p.volumes.Objects.Get(ctx, "", c.Spec.VolumeName)
	if err != nil || !localvolume.Owns(v) {
		return controller.IgnoreNotFound(err)
	}
	subject, record := events.About(client.PersistentVolumeClaims.Resource, c), expansion.Of(c)
	if p.env.Release.Enabled("RecoverVolumeExpansionFailure") {
		record = record.Allocate(size)
	}
	if size.Cmp(*v.Spec.Capacity.Storage()) > 0 {
		node, err := p.nodes.Objects.Get(ctx, "", nodeOf(v))
		if err != nil {
			p.events.Warning(subject, "VolumeResizeFailed", "Cannot expand volume %s: %v", v.Name, err)
			return err
		}
		if obstacle := checkSize(size, node); obstacle != nil {
			message := obstacle.Error() + "; lower the request"
			saved, err := record.Enter(corev1.PersistentVolumeClaimControllerResizeInfeasible).
				Fail(corev1.PersistentVolumeClaimControllerResizeError, message, p.env.Now()).Save(ctx, p.env.Client)
			if err == nil && saved.ResourceVersion != c.ResourceVersion {
				p.events.Warning(subject, "VolumeResizeFailed", "%s", message)
			}
			return err
		}
		v = v.DeepCopy()
		v.Spec.Capacity[corev1.ResourceStorage] = size
		if _, err := p.volumes.Objects.Update(ctx, v); err != nil {
			return err
		}
	}
	if _, err := record.Finish(*v.Spec.Capacity.Storage()).Save(ctx, p.env.Client); err != nil {
		return err
	}
	p.events.Normal(subject, "VolumeResizeSuccessful", "Resize volume succeeded")
	return nil
}
