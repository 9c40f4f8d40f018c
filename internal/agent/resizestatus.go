package agent

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// firstMinorWithResizeConditions no longer uses status.resize.
const firstMinorWithResizeConditions = 33

// show writes the state of a resize into a status whose conditions are a private copy.
func (s resizeStatus) show(r *release.Release, status *corev1.PodStatus, now time.Time) {
	var wanted corev1.PodCondition
	switch status.Resize = ""; {
	case !r.AtLeast(firstMinorWithResizeConditions):
		status.Resize = s.stage
	case s.stage == corev1.PodResizeStatusInProgress:
		wanted.Type, wanted.Reason = corev1.PodResizeInProgress, corev1.PodReasonError // one that works is done at once
	case s.stage != "":
		wanted.Type, wanted.Reason = corev1.PodResizePending, string(s.stage)
	}
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type != wanted.Type && (c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress)
	})
	if wanted.Type != "" {
		wanted.Status, wanted.Message, wanted.ObservedGeneration = corev1.ConditionTrue, s.message, status.ObservedGeneration
		pod := corev1.Pod{Status: *status}
		podcondition.Set(&pod, wanted, now.Truncate(time.Second))
		*status = pod.Status
	}
}
