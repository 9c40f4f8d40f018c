package disruption

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

// deletionTimeout is how long a pod that was granted an eviction is expected to be deleted.
const deletionTimeout = 2 * time.Minute

type outcome struct {
	status     policyv1.PodDisruptionBudgetStatus
	notDeleted []*corev1.Pod // were granted an eviction that did not happen
	wakeAt     time.Time
}

func decide(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod, expected int, now metav1.Time) outcome {
	var next outcome
	status := &next.status
	status.ObservedGeneration, status.ExpectedPods, status.Conditions = budget.Generation, int32(expected), slices.Clone(budget.Status.Conditions)
	if budget.Spec.MaxUnavailable != nil {
		status.DesiredHealthy = int32(max(expected-controller.Portion(budget.Spec.MaxUnavailable, expected, true), 0))
	} else {
		status.DesiredHealthy = int32(controller.Portion(budget.Spec.MinAvailable, expected, true))
	}
	status.DisruptedPods = map[string]metav1.Time{}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		if granted, ok := budget.Status.DisruptedPods[pod.Name]; ok {
			if expiry := granted.Add(deletionTimeout); expiry.After(now.Time) {
				status.DisruptedPods[pod.Name], next.wakeAt = granted, controller.Earliest(next.wakeAt, expiry)
				continue
			}
			next.notDeleted = append(next.notDeleted, pod)
		}
		if podstate.Ready(pod) {
			status.CurrentHealthy++
		}
	}
	if expected > 0 {
		status.DisruptionsAllowed = max(status.CurrentHealthy-status.DesiredHealthy, 0)
	}
	if status.DisruptionsAllowed > 0 {
		setAllowed(status, metav1.ConditionTrue, policyv1.SufficientPodsReason, "", now)
	} else {
		setAllowed(status, metav1.ConditionFalse, policyv1.InsufficientPodsReason, "", now)
	}
	return next
}

// failSafe allows no disruption while the numbers are unknown.
func failSafe(budget *policyv1.PodDisruptionBudget, cause error, now metav1.Time) policyv1.PodDisruptionBudgetStatus {
	status := *budget.Status.DeepCopy()
	status.DisruptionsAllowed = 0
	setAllowed(&status, metav1.ConditionFalse, policyv1.SyncFailedReason, cause.Error(), now)
	return status
}

func setAllowed(status *policyv1.PodDisruptionBudgetStatus, value metav1.ConditionStatus, reason, message string, now metav1.Time) {
	apimeta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: value, Reason: reason, Message: message,
		ObservedGeneration: status.ObservedGeneration, LastTransitionTime: now,
	})
}

// markExpiry returns when a pod's DisruptionTarget condition becomes stale, or zero.
func markExpiry(pod *corev1.Pod) time.Time {
	mark := podcondition.Find(pod, corev1.DisruptionTarget)
	if mark == nil || mark.Status != corev1.ConditionTrue || mark.Reason == corev1.PodReasonTerminationByKubelet || !podstate.Active(pod) {
		return time.Time{}
	}
	return mark.LastTransitionTime.Add(deletionTimeout)
}
