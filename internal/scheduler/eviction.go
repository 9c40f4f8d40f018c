package scheduler

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

// eviction is one victim's removal.
type eviction struct {
	victim, preemptor *corev1.Pod
	profile           *profile
}

// evictInBackground does not repeat an eviction that fails: the preemptor's next attempt plans anew.
func (s *scheduler) evictInBackground(ctx context.Context, e *eviction) error {
	if err := s.evict(ctx, e); err != nil {
		s.send(func(context.Context) {
			if c := s.pending.all[e.preemptor.UID]; c != nil && slices.Contains(c.victims, e.victim.UID) {
				c.victims = nil
				s.failed(c, err)
			}
		})
	}
	return nil
}

// evict first marks the victim, so that a Job can tell its end from a failure of its own.
func (s *scheduler) evict(ctx context.Context, e *eviction) error {
	pods, victim := client.Pods.On(s.Client), e.victim
	mark := corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler,
		Message: e.profile.name + ": preempting to accommodate a higher priority pod",
	}
	err := changeStatus(ctx, pods, victim, func(pod *corev1.Pod) bool { return podcondition.Set(pod, mark, s.Clock.Now()) })
	if err == nil {
		err = pods.Delete(ctx, victim.Namespace, victim.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(victim.UID))})
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err): // gone already
	case err != nil:
		return fmt.Errorf("preempting pod %s/%s: %w", victim.Namespace, victim.Name, err)
	default:
		e.profile.events.Normal(events.About(client.Pods.Resource, victim), "Preempted", "Preempted by pod %s on node %s", e.preemptor.UID, victim.Spec.NodeName)
	}
	return nil
}
