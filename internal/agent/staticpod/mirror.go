package staticpod

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// absence is how long a deleted mirror stays away. kubectl delete waits for ever if it does not see the pod missing.
const absence = 2 * time.Second

// watchMirrors looks at a mirror pod when it changes, and at all when the Node that owns them appears.
func (s *set) watchMirrors(ctx context.Context) error {
	err := client.Nodes.On(s.api).Subscribe(ctx, func(old, current *corev1.Node) {
		if old == nil && current.Name == s.Node {
			for _, pod := range s.all() {
				s.mirrors.Add(keyOf(pod))
			}
		}
	})
	if err != nil {
		return err
	}
	return s.api.Subscribe(ctx, client.Pods.Resource, func(old, current client.Object) {
		if s.ownsMirror(current) {
			s.mirrors.Add(keyOf(current))
		} else if s.ownsMirror(old) {
			s.noteDeletion(old.(*corev1.Pod))
			s.mirrors.Add(keyOf(old))
		}
	})
}

func (s *set) noteDeletion(mirror *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pod := s.running[keyOf(mirror)]; pod != nil && reflects(mirror, pod) {
		s.deletions[keyOf(mirror)] = time.Now()
	}
}

// mirror makes the API's pod of a name reflect the static pod. The change that it makes brings it back for the next.
func (s *set) mirror(ctx context.Context, key types.NamespacedName) error {
	pods := client.Pods.On(s.api)
	mirror, err := pods.Get(ctx, key.Namespace, key.Name)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	switch pod, exists := s.get(key), err == nil; {
	case !exists && pod != nil:
		return s.createMirror(ctx, pod)
	case !exists, pod == nil && !s.ownsMirror(mirror):
		return nil
	case !s.ownsMirror(mirror):
		return s.noteRefusal(pod, errors.New("another pod has its name; delete that one, or rename the static pod"))
	case pod != nil && mirror.DeletionTimestamp == nil && reflects(mirror, pod):
		return s.copyStatus(ctx, pod, mirror)
	case ptr.Deref(mirror.DeletionGracePeriodSeconds, 1) == 0: // a finalizer holds it
		return nil
	}
	err = pods.Delete(ctx, key.Namespace, key.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(mirror.UID)),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// reflects tells apart the lives of a pod whose file went and came back, which have one hash.
func reflects(mirror, pod *corev1.Pod) bool {
	return mirror.Annotations[corev1.MirrorPodAnnotationKey] == string(pod.UID) && mirror.Annotations[seenAnnotation] == pod.Annotations[seenAnnotation]
}

func (s *set) createMirror(ctx context.Context, pod *corev1.Pod) error {
	s.mu.RLock()
	due := s.deletions[keyOf(pod)].Add(absence)
	s.mu.RUnlock()
	if time.Now().Before(due) {
		s.mirrors.AddAt(keyOf(pod), due)
		return nil
	}
	node, err := client.Nodes.On(s.api).Get(ctx, "", s.Node)
	if apierrors.IsNotFound(err) || pod.DeletionTimestamp != nil {
		return nil
	} else if err != nil {
		return err
	}
	mirror := pod.DeepCopy()
	mirror.UID, mirror.Annotations[corev1.MirrorPodAnnotationKey] = "", string(pod.UID)
	mirror.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: client.Nodes.Kind, Name: node.Name, UID: node.UID, Controller: new(true)}}
	if _, err = client.Pods.On(s.api).Create(ctx, mirror); err != nil && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
		return s.noteRefusal(pod, err)
	}
	return nil
}

// noteRefusal reports each new cause once, and returns it so that the queue tries again.
func (s *set) noteRefusal(pod *corev1.Pod, cause error) error {
	s.mu.Lock()
	known := s.refusals[keyOf(pod)] == cause.Error()
	s.refusals[keyOf(pod)] = cause.Error()
	s.mu.Unlock()
	if !known {
		s.warn("FailedMirrorPod", "static pod "+keyOf(pod).String()+" runs, but the API does not show it: "+cause.Error())
	}
	return cause
}

// warn tells the log and the Node's events.
func (s *set) warn(reason, message string) {
	s.Log.Warn(message)
	s.events.Warning(events.About(client.Nodes.Resource, &metav1.ObjectMeta{Name: s.Node, UID: types.UID(s.Node)}), reason, "%s", message)
}

// copyStatus leaves the mirror its class, which admission may have changed, and the conditions that others wrote.
func (s *set) copyStatus(ctx context.Context, pod, mirror *corev1.Pod) error {
	updated := *mirror
	updated.Status = pod.Status
	updated.Status.QOSClass, updated.Status.Conditions = mirror.Status.QOSClass, slices.Clone(pod.Status.Conditions)
	for _, theirs := range mirror.Status.Conditions {
		if !slices.ContainsFunc(pod.Status.Conditions, func(own corev1.PodCondition) bool { return own.Type == theirs.Type }) {
			updated.Status.Conditions = append(updated.Status.Conditions, theirs)
		}
	}
	if equality.Semantic.DeepEqual(&updated.Status, &mirror.Status) {
		return nil
	}
	_, err := client.Pods.On(s.api).UpdateStatus(ctx, &updated)
	return err
}
