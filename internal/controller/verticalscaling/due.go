package verticalscaling

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

const (
	// A pod of settledAge is updated for a drift of its requests, even within the bounds.
	settledAge = 12 * time.Hour
	drift      = 0.1
	// youngAge is how long a pod that admission has sized is not disturbed again.
	youngAge = time.Minute
)

// due reports whether changes are worth making to a pod that exists.
func due(policy vpa.UpdatePolicy, pod *corev1.Pod, changes []sizing.Change, now time.Time) bool {
	settled := now.Sub(pod.CreationTimestamp.Time) >= settledAge
	return starved(policy, pod, changes) || slices.ContainsFunc(changes, func(c sizing.Change) bool {
		return c.OutOfBounds || settled && math.Abs(float64(c.To-c.From)) >= drift*float64(c.From)
	})
}

// starved reports whether changes give more memory to a container that ran out of it soon after its start.
func starved(policy vpa.UpdatePolicy, pod *corev1.Pod, changes []sizing.Change) bool {
	return slices.ContainsFunc(changes, func(c sizing.Change) bool {
		kill := lastKill(pod, pod.Spec.Containers[c.Container].Name)
		return c.Resource == corev1.ResourceMemory && c.To > c.From && kill != nil &&
			kill.FinishedAt.Sub(kill.StartedAt.Time) < controller.Seconds(ptr.Deref(policy.EvictAfterOOMSeconds, 600))
	})
}

// justSized reports whether a pod is too young to be disturbed.
func justSized(pod *corev1.Pod, now time.Time) bool {
	return pod.Annotations[sizing.UpdatesAnnotation] != "" && now.Sub(pod.CreationTimestamp.Time) < youngAge
}

// restarts reports whether a resize in place would restart a container.
func restarts(pod *corev1.Pod, changes []sizing.Change) bool {
	return slices.ContainsFunc(changes, func(c sizing.Change) bool {
		return slices.Contains(pod.Spec.Containers[c.Container].ResizePolicy, corev1.ContainerResizePolicy{ResourceName: c.Resource, RestartPolicy: corev1.RestartContainer})
	})
}

func meetsRequirements(policy vpa.UpdatePolicy, changes []sizing.Change) bool {
	for _, required := range policy.EvictionRequirements {
		if !slices.ContainsFunc(changes, func(c sizing.Change) bool {
			return slices.Contains(required.Resources, c.Resource) && (c.To > c.From) == (required.ChangeRequirement == vpa.TargetHigherThanRequests)
		}) {
			return false
		}
	}
	return true
}

// stuck reports whether a resize has waited for its node for long enough.
func stuck(status corev1.PodResizeStatus, waited time.Duration) bool {
	switch status {
	case "":
		return false
	case corev1.PodResizeStatusInfeasible:
		return true
	case corev1.PodResizeStatusDeferred:
		return waited >= 5*time.Minute
	}
	return waited >= time.Hour
}
