package replicaset

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

// failure is a pod that could not be created or deleted.
type failure struct {
	reason string
	cause  error
}

// statusOf returns a set's status, and when it will change by the passing of time alone.
func statusOf(set *appsv1.ReplicaSet, active []*corev1.Pod, failed *failure, now metav1.Time) (appsv1.ReplicaSetStatus, time.Time) {
	status := appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation, Replicas: int32(len(active))}
	templateLabels := labels.SelectorFromValidatedSet(set.Spec.Template.Labels)
	availability := podstate.Availability{MinReadySeconds: set.Spec.MinReadySeconds, Now: now.Time}
	for _, pod := range active {
		if templateLabels.Matches(labels.Set(pod.Labels)) {
			status.FullyLabeledReplicas++
		}
		if podstate.Ready(pod) {
			status.ReadyReplicas++
		}
		if availability.Available(pod) {
			status.AvailableReplicas++
		}
	}
	status.Conditions = conditionsAfter(set.Status.Conditions, failed, now)
	return status, availability.NextChange
}

func countsOf(s appsv1.ReplicaSetStatus) [5]int64 {
	return [...]int64{s.ObservedGeneration, int64(s.Replicas), int64(s.FullyLabeledReplicas), int64(s.ReadyReplicas), int64(s.AvailableReplicas)}
}

// conditionsAfter keeps the first message of a run of failures, because each names another pod.
func conditionsAfter(conditions []appsv1.ReplicaSetCondition, failed *failure, now metav1.Time) []appsv1.ReplicaSetCondition {
	isFailure := func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure }
	switch {
	case failed == nil:
		return slices.DeleteFunc(slices.Clone(conditions), isFailure)
	case slices.ContainsFunc(conditions, isFailure):
		return conditions
	}
	return append(slices.Clone(conditions), appsv1.ReplicaSetCondition{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, LastTransitionTime: now,
		Reason: failed.reason, Message: failed.cause.Error(),
	})
}
