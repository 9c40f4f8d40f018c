// Package podcondition reads and writes the conditions in a pod's status.
package podcondition

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Find returns a pod's condition, or nil.
func Find(pod *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == conditionType {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// Set changes a private copy of a pod. The transition time becomes now only if the status is new.
func Set(pod *corev1.Pod, condition corev1.PodCondition, now time.Time) (changed bool) {
	condition.LastTransitionTime = metav1.NewTime(now)
	existing := Find(pod, condition.Type)
	if existing == nil {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
		return true
	}
	if existing.Status == condition.Status {
		condition.LastTransitionTime = existing.LastTransitionTime
	}
	changed, *existing = *existing != condition, condition
	return changed
}
