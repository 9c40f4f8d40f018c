package plugins

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

var (
	diskTaken  = scheduling.Reject("node(s) had no available disk")
	claimTaken = scheduling.Reject("node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode")
)

// volumeRestrictions keeps two pods from sharing a volume that only one may use.
type volumeRestrictions struct {
	Env
	storageHint
}

func (p volumeRestrictions) Filter(ctx context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	claims, err := p.claims(ctx, pod.Pod)
	if err != nil {
		return nil, err
	}
	taken := slices.ContainsFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && p.View.ClaimInUse(claim.Namespace, claim.Name)
	})
	hasDisk := slices.ContainsFunc(pod.Spec.Volumes, isDisk)
	if !taken && !hasDisk {
		return nil, nil
	}
	return func(node *scheduling.Node) *scheduling.Rejection {
		switch {
		case hasDisk && slices.ContainsFunc(node.Pods, func(other *scheduling.Pod) bool { return shareDisk(pod.Pod, other.Pod) }):
			return diskTaken
		case taken:
			return claimTaken
		}
		return nil
	}, nil
}

// isDisk reports whether a volume names a block device that a node can attach for writing only once.
func isDisk(v corev1.Volume) bool {
	return v.GCEPersistentDisk != nil || v.AWSElasticBlockStore != nil || v.ISCSI != nil || v.RBD != nil
}

func shareDisk(pod, other *corev1.Pod) bool {
	for i := range pod.Spec.Volumes {
		for j := range other.Spec.Volumes {
			if disksClash(&pod.Spec.Volumes[i], &other.Spec.Volumes[j]) {
				return true
			}
		}
	}
	return false
}

func disksClash(a, b *corev1.Volume) bool {
	switch {
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		return a.GCEPersistentDisk.PDName == b.GCEPersistentDisk.PDName && (!a.GCEPersistentDisk.ReadOnly || !b.GCEPersistentDisk.ReadOnly)
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		sameCluster := slices.ContainsFunc(a.RBD.CephMonitors, func(monitor string) bool { return slices.Contains(b.RBD.CephMonitors, monitor) })
		return sameCluster && a.RBD.RBDPool == b.RBD.RBDPool && a.RBD.RBDImage == b.RBD.RBDImage && (!a.RBD.ReadOnly || !b.RBD.ReadOnly)
	}
	return false
}
