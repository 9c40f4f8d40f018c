package deployment

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

const (
	reasonPaused      = "DeploymentPaused"
	reasonComplete    = "NewReplicaSetAvailable"
	reasonTimedOut    = "ProgressDeadlineExceeded"
	reasonCreateError = "ReplicaSetCreateError"
)

func (r *rollout) countReplicas() {
	s := &r.status
	s.ObservedGeneration = r.d.Generation
	s.Replicas, s.UpdatedReplicas, s.ReadyReplicas, s.AvailableReplicas = 0, 0, 0, 0
	for _, set := range r.all() {
		s.Replicas += set.Status.Replicas
		s.ReadyReplicas += set.Status.ReadyReplicas
		s.AvailableReplicas += set.Status.AvailableReplicas
	}
	if r.current != nil {
		s.UpdatedReplicas = r.current.Status.Replicas
	}
	s.UnavailableReplicas = max(totalSize(r.all())-s.AvailableReplicas, 0)
	available := newCondition(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.", r.now)
	if s.AvailableReplicas < r.replicas()-r.maxUnavailable() {
		available.Status, available.Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
		available.Message = "Deployment does not have minimum availability."
	}
	setCondition(s, available)
}

func (r *rollout) complete() bool {
	s := &r.status
	return s.UpdatedReplicas == r.replicas() && s.Replicas == r.replicas() && s.AvailableReplicas == r.replicas()
}

// notePause keeps the time for which a Deployment was paused from counting against its deadline.
func (r *rollout) notePause() {
	switch reason := r.progressReason(); {
	case reason == reasonTimedOut:
	case r.d.Spec.Paused:
		r.setProgressing(corev1.ConditionUnknown, reasonPaused, "Deployment is paused")
	case reason == reasonPaused:
		r.setProgressing(corev1.ConditionUnknown, "DeploymentResumed", "Deployment is resumed")
	}
}

func (r *rollout) noteProgress() {
	if !hasDeadline(r.d) {
		removeCondition(&r.status, appsv1.DeploymentProgressing)
		return
	}
	before, now := &r.d.Status, &r.status
	if now.Replicas == now.UpdatedReplicas && r.progressReason() == reasonComplete {
		return // pods that fail after a rollout do not reopen it
	}
	subject := fmt.Sprintf("Deployment %q", r.d.Name)
	if r.current != nil {
		subject = fmt.Sprintf("ReplicaSet %q", r.current.Name)
	}
	deadline := r.deadline()
	switch {
	case r.complete():
		r.setProgressing(corev1.ConditionTrue, reasonComplete, subject+" has successfully progressed.")
	case now.UpdatedReplicas > before.UpdatedReplicas || now.ReadyReplicas > before.ReadyReplicas ||
		now.AvailableReplicas > before.AvailableReplicas || now.Replicas-now.UpdatedReplicas < before.Replicas-before.UpdatedReplicas:
		replaceCondition(now, newCondition(appsv1.DeploymentProgressing, corev1.ConditionTrue, "ReplicaSetUpdated", subject+" is progressing.", r.now))
	case !deadline.IsZero() && !r.now.Time.Before(deadline):
		r.setProgressing(corev1.ConditionFalse, reasonTimedOut, subject+" has timed out progressing.")
	}
}

// deadline returns when the rollout fails unless it progresses, or zero.
func (r *rollout) deadline() time.Time {
	progress := r.progressing()
	if progress == nil || !hasDeadline(r.d) || r.d.Spec.Paused || r.d.DeletionTimestamp != nil ||
		progress.Reason == reasonComplete || progress.Reason == reasonTimedOut {
		return time.Time{}
	}
	// The extra second makes up for the fraction that the condition's time has lost.
	return progress.LastUpdateTime.Add(controller.Seconds(*r.d.Spec.ProgressDeadlineSeconds) + time.Second)
}

func (r *rollout) noteReplicaFailure() {
	for _, set := range slices.Backward(r.all()) {
		for _, c := range set.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure {
				setCondition(&r.status, newCondition(appsv1.DeploymentReplicaFailure, c.Status, c.Reason, c.Message, c.LastTransitionTime))
				return
			}
		}
	}
	removeCondition(&r.status, appsv1.DeploymentReplicaFailure)
}

func hasDeadline(d *appsv1.Deployment) bool {
	return ptr.Deref(d.Spec.ProgressDeadlineSeconds, math.MaxInt32) != math.MaxInt32
}

func (r *rollout) progressing() *appsv1.DeploymentCondition {
	return findCondition(&r.status, appsv1.DeploymentProgressing)
}

func (r *rollout) progressReason() string {
	if progress := r.progressing(); progress != nil {
		return progress.Reason
	}
	return ""
}

func (r *rollout) setProgressing(status corev1.ConditionStatus, reason, message string) {
	if hasDeadline(r.d) {
		setCondition(&r.status, newCondition(appsv1.DeploymentProgressing, status, reason, message, r.now))
	}
}
