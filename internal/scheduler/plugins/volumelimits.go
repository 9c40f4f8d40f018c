package plugins

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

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

func (a attachments) add(driver, id string) {
	if a[driver] == nil {
		a[driver] = sets.New[string]()
	}
	a[driver].Insert(id)
}

// collect passes over what cannot be read: the other volume plugins report that.
func (p volumeLimits) collect(ctx context.Context, into attachments, pod *corev1.Pod) {
	for _, ref := range view.ClaimsOf(pod) {
		claim, err := client.PersistentVolumeClaims.On(p.Client).Get(ctx, pod.Namespace, ref.Name)
		if err != nil {
			continue
		}
		if driver, id := p.identify(ctx, claim); driver != "" {
			into.add(driver, id)
		}
	}
}

// collectAttached adds the volumes that have yet to be detached after their pods have gone.
func (p volumeLimits) collectAttached(ctx context.Context, into attachments, node string) {
	existing, _ := client.VolumeAttachments.On(p.Client).Lookup(ctx, client.AttachmentsByNode, node)
	for _, attachment := range existing {
		v, _ := optional(ctx, p.Env, client.PersistentVolumes, ptr.Deref(attachment.Spec.Source.PersistentVolumeName, ""))
		if v != nil && v.Spec.CSI != nil {
			into.add(attachment.Spec.Attacher, v.Spec.CSI.VolumeHandle)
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
		p.collectAttached(ctx, attached, node.Name)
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
