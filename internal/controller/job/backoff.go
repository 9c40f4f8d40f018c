package job

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

const (
	firstDelay = 10 * time.Second
	lastDelay  = 10 * time.Minute
	// maxRemembered failures reach lastDelay.
	maxRemembered = 7
)

func delayAfter(failures int) time.Duration {
	return min(firstDelay<<min(failures-1, maxRemembered), lastDelay)
}

// backoff remembers a Job's failures since its last success, because the failed pods may be deleted.
type backoff struct {
	lastSuccess time.Time
	failures    []failure // oldest first
}

type failure struct {
	pod types.UID
	at  time.Time
}

// observe takes note of finished pods, and returns when the next pod may be created.
func (b *backoff) observe(job *batchv1.Job, pods []*corev1.Pod) time.Time {
	for _, pod := range pods {
		switch {
		case !tracked(pod) && pod.DeletionTimestamp != nil: // noted before, or removed by the controller
		case pod.Status.Phase == corev1.PodSucceeded:
			if at := finishTime(pod); at.After(b.lastSuccess) {
				b.lastSuccess = at
			}
		case hasFailed(job, pod):
			b.noteFailure(failure{pod: pod.UID, at: finishTime(pod)})
		}
	}
	b.failures = slices.DeleteFunc(b.failures, func(f failure) bool { return !f.at.After(b.lastSuccess) })
	if len(b.failures) == 0 {
		return time.Time{}
	}
	return b.failures[len(b.failures)-1].at.Add(delayAfter(len(b.failures)))
}

func (b *backoff) noteFailure(next failure) {
	if slices.ContainsFunc(b.failures, func(f failure) bool { return f.pod == next.pod }) {
		return
	}
	b.failures = append(b.failures, next)
	slices.SortFunc(b.failures, func(a, b failure) int { return a.at.Compare(b.at) })
	b.failures = b.failures[max(len(b.failures)-maxRemembered, 0):]
}

// finishTime is the best that a pod's status says about when it ended.
func finishTime(pod *corev1.Pod) time.Time {
	var last time.Time
	for _, status := range containerStatuses(pod) {
		if end := status.State.Terminated; end != nil && end.FinishedAt.After(last) {
			last = end.FinishedAt.Time
		}
	}
	ready := podcondition.Find(pod, corev1.PodReady)
	switch {
	case podlife.Finished(pod) && !last.IsZero():
		return last
	case pod.DeletionTimestamp != nil:
		return pod.DeletionTimestamp.Add(-controller.Seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)))
	case ready != nil && ready.Status == corev1.ConditionFalse && !ready.LastTransitionTime.IsZero():
		return ready.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}
