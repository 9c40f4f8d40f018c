package horizontalscaling

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type condition = autoscalingv2.HorizontalPodAutoscalerCondition

// The reasons and messages are Kubernetes', since dashboards and scripts match on them.
var (
	gotScale            = able(true, "SucceededGetScale", "the HPA controller was able to get the target's current scale")
	readyForNewScale    = able(true, "ReadyForNewScale", "recommended size matches current size")
	scaleUpStabilized   = able(true, "ScaleUpStabilized", "recent recommendations were lower than current one, applying the lowest recent recommendation")
	scaleDownStabilized = able(true, "ScaleDownStabilized", "recent recommendations were higher than current one, applying the highest recent recommendation")

	scalingDisabled = active(false, "ScalingDisabled", "scaling is disabled since the replica count of the target is zero")

	desiredWithinRange = limited(false, "DesiredWithinRange", "the desired count is within the acceptable range")
	tooFewReplicas     = limited(true, "TooFewReplicas", "the desired replica count is less than the minimum replica count")
	tooManyReplicas    = limited(true, "TooManyReplicas", "the desired replica count is more than the maximum replica count")
	scaleUpLimit       = limited(true, "ScaleUpLimit", "the desired replica count is increasing faster than the maximum scale rate")
	scaleDownLimit     = limited(true, "ScaleDownLimit", "the desired replica count is decreasing faster than the maximum scale rate")
)

func able(holds bool, reason, format string, args ...any) condition {
	return newCondition(autoscalingv2.AbleToScale, holds, reason, fmt.Sprintf(format, args...))
}

func active(holds bool, reason, format string, args ...any) condition {
	return newCondition(autoscalingv2.ScalingActive, holds, reason, fmt.Sprintf(format, args...))
}

func limited(holds bool, reason, message string) condition {
	return newCondition(autoscalingv2.ScalingLimited, holds, reason, message)
}

func newCondition(conditionType autoscalingv2.HorizontalPodAutoscalerConditionType, holds bool, reason, message string) condition {
	c := condition{Type: conditionType, Status: corev1.ConditionFalse, Reason: reason, Message: message}
	if holds {
		c.Status = corev1.ConditionTrue
	}
	return c
}

func setCondition(status *autoscalingv2.HorizontalPodAutoscalerStatus, next condition, now metav1.Time) {
	next.LastTransitionTime = now
	i := slices.IndexFunc(status.Conditions, func(c condition) bool { return c.Type == next.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if status.Conditions[i].Status == next.Status {
		next.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = next
}
