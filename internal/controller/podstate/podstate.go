// Package podstate answers what controllers ask about a pod: whether it counts, and which to delete first.
package podstate

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// Active reports whether a pod has neither finished nor been deleted.
func Active(pod *corev1.Pod) bool { return !podlife.Finished(pod) && pod.DeletionTimestamp == nil }

// Terminating reports whether a pod has been deleted and may still run.
func Terminating(pod *corev1.Pod) bool { return !podlife.Finished(pod) && pod.DeletionTimestamp != nil }

// ReadySince returns when a pod became ready, and whether it is.
func ReadySince(pod *corev1.Pod) (time.Time, bool) {
	ready := podcondition.Find(pod, corev1.PodReady)
	if ready == nil || ready.Status != corev1.ConditionTrue {
		return time.Time{}, false
	}
	return ready.LastTransitionTime.Time, true
}

// Ready reports whether a pod's Ready condition is true.
func Ready(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// Availability judges pods by minReadySeconds, and remembers when its verdict on one of them will change.
type Availability struct {
	MinReadySeconds int32
	Now             time.Time
	NextChange      time.Time
}

// Available reports whether a pod has been ready for long enough.
func (a *Availability) Available(pod *corev1.Pod) bool {
	since, ready := ReadySince(pod)
	if !ready || a.MinReadySeconds == 0 {
		return ready
	}
	at := since.Add(controller.Seconds(a.MinReadySeconds))
	if at.After(a.Now) {
		a.NextChange = controller.Earliest(a.NextChange, at)
		return false
	}
	return !since.IsZero()
}

// Changed reports whether a change to a pod can alter who owns it or how it is counted. Most changes cannot.
func Changed(old, current *corev1.Pod) bool {
	if old == nil || current == nil {
		return true
	}
	oldSince, wasReady := ReadySince(old)
	since, ready := ReadySince(current)
	return wasReady != ready || !oldSince.Equal(since) || old.Status.Phase != current.Status.Phase ||
		!old.DeletionTimestamp.Equal(current.DeletionTimestamp) || !maps.Equal(old.Labels, current.Labels) ||
		controllerUID(old) != controllerUID(current)
}

// OnChange passes to a handler only the changes that Changed reports.
func OnChange(handler func(old, current *corev1.Pod)) func(old, current *corev1.Pod) {
	return func(old, current *corev1.Pod) {
		if Changed(old, current) {
			handler(old, current)
		}
	}
}

func controllerUID(pod *corev1.Pod) types.UID {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return ref.UID
	}
	return ""
}

// ClaimName returns the name of the claim behind a pod's volume, or "".
func ClaimName(pod *corev1.Pod, volume *corev1.Volume) string {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return volume.PersistentVolumeClaim.ClaimName
	case volume.Ephemeral != nil:
		return ephemeral.VolumeClaimName(pod, volume)
	}
	return ""
}
