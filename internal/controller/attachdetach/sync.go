package attachdetach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/csivolume"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

const (
	// attachPatience is how long an attacher may be silent before the pods are told.
	attachPatience = 2 * time.Minute
	// unmountPatience is how long a node that is not ready may keep a volume that no pod wants.
	unmountPatience = 6 * time.Minute
)

// progress is what the API does not show of a link.
type progress struct {
	askedAt    time.Time // zero unless an answer of the attacher is awaited
	unwantedAt time.Time
	told       string // the last event
}

func (r *reconciler) sync(ctx context.Context, name string) error {
	node, err := client.Nodes.On(r.env.Client).Get(ctx, "", name)
	if controller.IgnoreNotFound(err) != nil || node != nil && !managed(node) {
		return err
	}
	found, err := r.survey(ctx, name, node)
	if err != nil {
		return err
	}
	r.track(name, found)
	var attached []corev1.AttachedVolume
	var unwanted []*attachment
	var failures error
	for id, l := range found {
		p := r.progress[name][id]
		switch {
		case l.volume != nil && node != nil:
			p.unwantedAt = time.Time{}
			failures = errors.Join(failures, r.attach(ctx, name, l, p))
		case l.volume == nil && l.attachment != nil && r.mayDetach(node, id, p):
			unwanted = append(unwanted, l.attachment)
			continue
		}
		if l.attachment != nil && l.attachment.Status.Attached && l.attachment.DeletionTimestamp == nil {
			attached = append(attached, corev1.AttachedVolume{Name: id.UniqueName()})
		}
	}
	// The status goes first: its write fails if the node has begun to use a volume since it was read.
	if err := r.report(ctx, node, attached); err != nil {
		return err
	}
	for _, a := range unwanted {
		if a.DeletionTimestamp == nil {
			failures = errors.Join(failures, controller.Delete(ctx, r.env.Client, client.VolumeAttachments.Resource, a))
		}
	}
	return failures
}

// track drops the links that are over, and has a progress for each of the others.
func (r *reconciler) track(node string, found links) {
	kept := map[csivolume.ID]*progress{}
	for id, l := range found {
		if l.volume == nil && l.attachment == nil {
			delete(found, id)
		} else {
			kept[id] = cmp.Or(r.progress[node][id], &progress{})
		}
	}
	if r.progress[node] = kept; len(kept) == 0 {
		delete(r.progress, node)
	}
}

func (r *reconciler) attach(ctx context.Context, node string, l *link, p *progress) error {
	failed := func(cause any) {
		r.tell(l, p, r.events.Warning, "FailedAttachVolume", fmt.Sprintf("AttachVolume.Attach failed for volume %q : %v", l.volume.Name, cause))
	}
	switch a, now := l.attachment, r.env.Clock.Now(); {
	case a == nil:
		if held, err := r.heldElsewhere(ctx, l.volume, node); held || err != nil {
			if held {
				r.tell(l, p, r.events.Warning, "FailedAttachVolume", fmt.Sprintf("Multi-Attach error for volume %q %s", l.volume.Name, r.holders(ctx, l.volume, node)))
			}
			return err
		}
		_, err := r.attachments.Create(ctx, &attachment{
			ObjectMeta: metav1.ObjectMeta{Name: l.AttachmentName(node)},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: l.Driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(l.volume.Name)}},
		})
		if p.askedAt, p.told = now, ""; err != nil {
			failed(err)
		}
		return err
	case a.DeletionTimestamp != nil:
		failed("volume attachment is being deleted")
	case a.Status.Attached:
		if !p.askedAt.IsZero() {
			r.tell(l, p, r.events.Normal, "SuccessfulAttachVolume", fmt.Sprintf("AttachVolume.Attach succeeded for volume %q ", l.volume.Name))
		}
		p.askedAt = time.Time{}
	default:
		if p.askedAt = cmp.Or(p.askedAt, now); a.Status.AttachError != nil {
			failed(a.Status.AttachError.Message)
		} else if r.reached(node, p.askedAt.Add(attachPatience)) {
			failed(fmt.Sprintf("timed out waiting for external-attacher of %s CSI driver to attach volume %s", l.Driver, l.Handle))
		}
	}
	return nil
}

// tell records an event on the link's pods, unless it is the one that they were told last.
func (r *reconciler) tell(l *link, p *progress, record func(corev1.ObjectReference, string, string, ...any), reason, message string) {
	if told := fmt.Sprint(len(l.pods), message); told != p.told {
		p.told = told
		for _, pod := range l.pods {
			record(events.About(client.Pods.Resource, pod), reason, "%s", message)
		}
	}
}

// reached reports whether a time has come, and otherwise has the node synced then.
func (r *reconciler) reached(node string, at time.Time) bool {
	if at.After(r.env.Clock.Now()) {
		r.nodes.AddAt(node, at)
		return false
	}
	return true
}

func (r *reconciler) heldElsewhere(ctx context.Context, v *corev1.PersistentVolume, node string) (bool, error) {
	if slices.Contains(v.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(v.Spec.AccessModes, corev1.ReadOnlyMany) {
		return false, nil
	}
	attachments, err := r.attachments.Lookup(ctx, attachmentsByVolume, v.Name)
	return slices.ContainsFunc(attachments, func(a *attachment) bool { return a.Spec.NodeName != node }), err
}

func (r *reconciler) holders(ctx context.Context, v *corev1.PersistentVolume, node string) string {
	var names []string
	for _, pod := range r.usersOf(ctx, v) {
		if _, err := r.attachments.Get(ctx, "", csivolume.Of(v).AttachmentName(pod.Spec.NodeName)); err == nil && pod.Spec.NodeName != node {
			names = append(names, pod.Name)
		}
	}
	if len(names) == 0 {
		return "Volume is already exclusively attached to one node and can't be attached to another"
	}
	slices.Sort(names)
	return "Volume is already used by pod(s) " + strings.Join(names, ", ")
}

// mayDetach keeps a volume on a node that may still write to it.
func (r *reconciler) mayDetach(node *corev1.Node, id csivolume.ID, p *progress) bool {
	if node == nil || outOfService(node) || !slices.Contains(node.Status.VolumesInUse, id.UniqueName()) {
		return true
	}
	p.unwantedAt = cmp.Or(p.unwantedAt, r.env.Clock.Now())
	return r.reached(node.Name, p.unwantedAt.Add(unmountPatience)) && !ready(node)
}

// report leaves the entries of other plugins as they are.
func (r *reconciler) report(ctx context.Context, node *corev1.Node, attached []corev1.AttachedVolume) error {
	if node == nil {
		return nil
	}
	for _, other := range node.Status.VolumesAttached {
		if _, isCSI := csivolume.Parse(other.Name); !isCSI {
			attached = append(attached, other)
		}
	}
	slices.SortFunc(attached, func(a, b corev1.AttachedVolume) int { return cmp.Compare(a.Name, b.Name) })
	if slices.Equal(attached, node.Status.VolumesAttached) {
		return nil
	}
	updated := *node
	updated.Status.VolumesAttached = attached
	_, err := client.Nodes.On(r.env.Client).UpdateStatus(ctx, &updated)
	return err
}
