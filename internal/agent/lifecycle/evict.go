package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// ReasonEvicted is the reason of a pod that its node could not afford.
const ReasonEvicted = "Evicted"

// An Eviction is the node's own decision to end a pod.
type Eviction struct {
	Reason, Message string
	// Disruption says that the pod is not at fault, so that a Job need not count the failure.
	Disruption bool
	// MaxGrace shortens the pod's grace period.
	MaxGrace time.Duration
}

// Evict ends a pod. It reports false, and only hurries the pod, if that was ending anyway.
func (s *State) Evict(pod *corev1.Pod, eviction Eviction, now time.Time) bool {
	first := !s.ending.begun
	if first {
		s.ending.eviction = &eviction
	}
	s.end(now.Add(min(gracePeriod(pod), eviction.MaxGrace)), first)
	return first
}

// showEviction completes the status of an evicted pod, once its containers have stopped.
func (r reporter) showEviction(status *corev1.PodStatus) {
	eviction := r.ending.eviction
	if eviction == nil || !r.Stopped() || podlife.Finished(r.pod) {
		return
	}
	if status.Phase == corev1.PodFailed { // Under the kubelet too, one whose containers all exit with 0 has succeeded.
		status.Reason, status.Message = eviction.Reason, eviction.Message
	}
	if eviction.Disruption {
		target := condition(corev1.DisruptionTarget, true, corev1.PodReasonTerminationByKubelet, eviction.Message)
		target.LastTransitionTime = stamp(r.now)
		others := slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == target.Type })
		status.Conditions = slices.Insert(others, 0, target)
	}
}
