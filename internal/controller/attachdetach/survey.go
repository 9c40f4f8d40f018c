package attachdetach

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/csivolume"
)

// link is what there is, and what is wanted, between one volume and one node.
type link struct {
	csivolume.ID
	attachment *attachment              // nil if there is none
	volume     *corev1.PersistentVolume // nil unless a pod wants it
	pods       []*corev1.Pod
}

type links map[csivolume.ID]*link

func (l links) of(id csivolume.ID) *link {
	if l[id] == nil {
		l[id] = &link{ID: id}
	}
	return l[id]
}

// survey finds a node's links. The Node is nil if it is gone.
func (r *reconciler) survey(ctx context.Context, name string, node *corev1.Node) (links, error) {
	found := links{}
	if node != nil {
		for _, attached := range node.Status.VolumesAttached {
			if id, isCSI := csivolume.Parse(attached.Name); isCSI {
				found.of(id)
			}
		}
	}
	for id := range r.progress[name] { // their PersistentVolumes may be gone
		found.of(id)
	}
	if err := errors.Join(r.addWanted(ctx, found, name), r.addExisting(ctx, found, name)); err != nil {
		return nil, err
	}
	for id, l := range found {
		var err error
		if l.attachment, err = r.attachments.Get(ctx, "", id.AttachmentName(name)); controller.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return found, nil
}

func (r *reconciler) addWanted(ctx context.Context, into links, node string) error {
	pods, err := r.pods.Lookup(ctx, client.PodsByNode, node)
	for _, pod := range pods {
		for _, name := range claimsOf(pod) {
			v, err := r.attachable(ctx, pod.Namespace, name)
			if controller.IgnoreNotFound(err) != nil {
				return err
			}
			if v != nil {
				l := into.of(csivolume.Of(v))
				l.volume, l.pods = v, append(l.pods, pod)
			}
		}
	}
	return err
}

// attachable returns a claim's volume if that must be attached, and otherwise nil.
func (r *reconciler) attachable(ctx context.Context, namespace, claimName string) (*corev1.PersistentVolume, error) {
	claim, err := r.claims.Get(ctx, namespace, claimName)
	if err != nil || claim.Status.Phase != corev1.ClaimBound || claim.Spec.VolumeName == "" {
		return nil, err
	}
	v, err := r.volumes.Get(ctx, "", claim.Spec.VolumeName)
	if err != nil || v.Spec.CSI == nil || v.Spec.ClaimRef == nil || v.Spec.ClaimRef.UID != claim.UID {
		return nil, err
	}
	driver, err := csivolume.DriverSpec(ctx, r.env.Client, v.Spec.CSI.Driver)
	if err != nil || !csivolume.NeedsAttachment(driver) {
		return nil, err
	}
	return v, nil
}

// addExisting passes over attachments that have other names than this controller gives, since a user made them.
func (r *reconciler) addExisting(ctx context.Context, into links, node string) error {
	attachments, err := r.attachments.Lookup(ctx, client.AttachmentsByNode, node)
	for _, a := range attachments {
		v, err := r.volumes.Get(ctx, "", ptr.Deref(a.Spec.Source.PersistentVolumeName, ""))
		if controller.IgnoreNotFound(err) != nil {
			return err
		}
		if v != nil && v.Spec.CSI != nil && csivolume.Of(v).AttachmentName(node) == a.Name {
			into.of(csivolume.Of(v))
		}
	}
	return err
}

func managed(node *corev1.Node) bool {
	_, marked := node.Annotations["volumes.kubernetes.io/controller-managed-attach-detach"]
	return marked
}

func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
