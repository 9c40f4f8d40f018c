package plugins

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// volumeLimits keeps a node within the number of volumes that each CSI driver can attach to it.
type volumeLimits struct {
	Env
	storageHint
}

// attachments holds the volumes of each driver.
type attachments map[string]sets.Set[string]

// collect passes over what cannot be read: the other volume plugins report that.
func (p volumeLimits) collect(ctx context.Context, into attachments, pod *corev1.Pod) {
	for _, ref := range view.ClaimsOf(pod) {
		claim, err := client.PersistentVolumeClaims.On(p.Client).Get(ctx, pod.Namespace, ref.Name)
		if err != nil {
			continue
		}
		if driver, id := p.identify(ctx, claim); driver != "" {
			if into[driver] == nil {
				into[driver] = sets.New[string]()
			}
			into[driver].Insert(id)
		}
	}
}

func (p volumeLimits) identify(ctx context.Context, claim *corev1.PersistentVolumeClaim) (driver, id string) {
	if bound, _ := optional(ctx, p.Env, client.PersistentVolumes, claim.Spec.VolumeName); bound != nil {
		if bound.Spec.CSI == nil {
			return "", ""
		}
		return bound.Spec.CSI.Driver, bound.Spec.CSI.VolumeHandle
	}
	if class, _ := optional(ctx, p.Env, client.StorageClasses, volume.GetPersistentVolumeClaimClass(claim)); class != nil {
		return class.Provisioner, string(claim.UID)
	}
	return "", ""
}

func (p volumeLimits) Filter(ctx context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	wanted := attachments{}
	if p.collect(ctx, wanted, pod.Pod); len(wanted) == 0 {
		return nil, nil
	}
	within := func(node *scheduling.Node) bool {
		csiNode, _ := optional(ctx, p.Env, client.CSINodes, node.Name)
		if csiNode == nil {
			return true
		}
		attached := attachments{}
		for _, other := range node.Pods {
			p.collect(ctx, attached, other.Pod)
		}
		for _, driver := range csiNode.Spec.Drivers {
			added := wanted[driver.Name].Difference(attached[driver.Name]).Len()
			if limit := driver.Allocatable; added > 0 && limit != nil && limit.Count != nil && attached[driver.Name].Len()+added > int(*limit.Count) {
				return false
			}
		}
		return true
	}
	return unless(within, scheduling.Reject("node(s) exceed max volume count")), nil
}
