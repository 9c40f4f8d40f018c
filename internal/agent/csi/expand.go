package csi

import (
	"context"
	"errors"
	"slices"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/expansion"
)

// awaitsNode reports whether a resizer has left the rest of an expansion to the node. Older ones set only the condition.
func awaitsNode(claim *corev1.PersistentVolumeClaim) bool {
	if stage, staged := claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage]; staged {
		return stage == corev1.PersistentVolumeClaimNodeResizePending || stage == corev1.PersistentVolumeClaimNodeResizeInProgress
	}
	return slices.ContainsFunc(claim.Status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool {
		return c.Type == corev1.PersistentVolumeClaimFileSystemResizePending && c.Status == corev1.ConditionTrue
	})
}

func (a *attempt) expand(ctx context.Context) error {
	if a.Inline || a.readOnly() || !awaitsNode(a.wish.Claim) {
		return nil
	}
	a.reason, a.step = "VolumeResizeFailed", "MountVolume.NodeExpandVolume"
	c := a.manager.Client
	// Another pod's attempt may have done it.
	claim, err := client.PersistentVolumeClaims.On(c).GetLatest(ctx, a.wish.Claim.Namespace, a.wish.Claim.Name)
	if err != nil || !awaitsNode(claim) {
		return err
	}
	grown, err := client.PersistentVolumes.On(c).GetLatest(ctx, "", a.Name)
	if err != nil {
		return err
	}
	_, staged := claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage]
	if staged {
		if claim, err = expansion.Of(claim).Enter(corev1.PersistentVolumeClaimNodeResizeInProgress).Save(ctx, c); err != nil {
			return err
		}
	}
	size, record := *grown.Spec.Capacity.Storage(), expansion.Of(claim)
	if failure := a.callExpand(ctx, size); failure != nil {
		if code := status.Code(failure); staged && (code == codes.InvalidArgument || code == codes.OutOfRange || code == codes.NotFound) {
			record = record.Enter(corev1.PersistentVolumeClaimNodeResizeInfeasible)
		}
		_, err := record.Fail(corev1.PersistentVolumeClaimNodeResizeError, "failed to expand pvc with "+failure.Error(), metav1.Now()).Save(ctx, c)
		return errors.Join(failure, err)
	}
	if _, err := record.Finish(size).Save(ctx, c); err != nil {
		return err
	}
	for _, subject := range []corev1.ObjectReference{a.Pod, events.About(client.PersistentVolumeClaims.Resource, claim)} {
		a.manager.Events.Normal(subject, "FileSystemResizeSuccessful", "%s succeeded for volume %q %s", a.step, a.Name, a.manager.Node)
	}
	return nil
}

func (a *attempt) callExpand(ctx context.Context, size resource.Quantity) error {
	if err := a.needDriver(); err != nil {
		return err
	}
	if !a.driver.can(spec.NodeServiceCapability_RPC_EXPAND_VOLUME) {
		return errors.New("the resizer left the expansion to the node, but the driver lacks the capability EXPAND_VOLUME there")
	}
	secrets, err := a.secret(ctx, a.source().NodeExpandSecretRef)
	if err != nil {
		return err
	}
	return call(ctx, a, a.driver.NodeExpandVolume, &spec.NodeExpandVolumeRequest{
		VolumeId: a.Handle, VolumePath: a.driver.plugin.Path(a.target(a.manager.Dir)), StagingTargetPath: a.stagingPath(),
		CapacityRange: &spec.CapacityRange{RequiredBytes: size.Value()}, VolumeCapability: a.capability(), Secrets: secrets,
	})
}
