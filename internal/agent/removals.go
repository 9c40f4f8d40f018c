package agent

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

// A VolumeKeeper is a Machine that has the folders of the built-in provisioner's volumes.
type VolumeKeeper interface {
	// RemoveVolume deletes a volume's data. It succeeds if there is none.
	RemoveVolume(name string) error
}

// dueRemovals lists the volumes that a node has been asked to remove, and has not removed yet.
func dueRemovals(node *corev1.Node) (volumes []string) {
	for volume, state := range localvolume.Removals(node) {
		if state != localvolume.Removed {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

// removeVolumes does what the built-in provisioner has asked of the node, and answers it.
func (n *node) removeVolumes(ctx context.Context) error {
	nodes := client.Nodes.On(n.client)
	node, err := nodes.Get(ctx, "", n.name)
	if err != nil || n.machine.Describe(ctx, node).Silent {
		return ignoreNotFound(err)
	}
	answered, changed := node.DeepCopy(), false
	var failures error
	for _, volume := range dueRemovals(node) {
		if allowed, err := n.mayRemove(ctx, volume); !allowed {
			failures = errors.Join(failures, err)
			continue
		}
		key, state := localvolume.RemovalKey(volume), localvolume.Removed
		if keeper, ok := n.machine.(VolumeKeeper); ok {
			if err := keeper.RemoveVolume(volume); err != nil {
				state, failures = err.Error(), errors.Join(failures, err)
			}
		}
		changed = changed || state != node.Annotations[key]
		metav1.SetMetaDataAnnotation(&answered.ObjectMeta, key, state)
	}
	if changed {
		_, err = nodes.Update(ctx, answered)
	}
	return errors.Join(failures, err)
}

// mayRemove guards against a request that is out of date, or that came with a copied Node. The node authorizer hides
// a volume that no pod of the node uses, and then the request must do.
func (n *node) mayRemove(ctx context.Context, name string) (bool, error) {
	v, err := client.PersistentVolumes.On(n.client).GetLatest(ctx, "", name)
	if apierrors.IsForbidden(err) {
		return true, nil
	} else if err != nil {
		return false, ignoreNotFound(err)
	}
	return v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && v.Status.Phase != corev1.VolumeBound &&
		(v.Status.Phase != corev1.VolumeAvailable || v.DeletionTimestamp != nil), nil
}
