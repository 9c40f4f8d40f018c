package lifecycle

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// Statuses returns the statuses of all of a pod's containers.
func Statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
}

// Recall rebuilds a container's latest run and the one before it from its status. Either may be nil.
func Recall(status corev1.ContainerStatus) (latest, previous *runtime.Container) {
	rebuild := func(state corev1.ContainerState, attempt int32) *runtime.Container {
		c := &runtime.Container{Image: status.Image, ImageRef: status.ImageID}
		c.Name, c.Attempt = status.Name, int(attempt)
		switch ended := state.Terminated; {
		case state.Running != nil:
			c.ID, c.Running, c.StartedAt = bareID(status.ContainerID), true, state.Running.StartedAt.Time
		case ended != nil:
			c.ID, c.StartedAt, c.FinishedAt = bareID(ended.ContainerID), ended.StartedAt.Time, ended.FinishedAt.Time
			c.ExitCode, c.Reason, c.Message = int(ended.ExitCode), ended.Reason, ended.Message
		default:
			return nil
		}
		return c
	}
	if latest = rebuild(status.State, status.RestartCount); latest == nil {
		return rebuild(status.LastTerminationState, status.RestartCount), nil
	}
	return latest, rebuild(status.LastTerminationState, status.RestartCount-1)
}

func bareID(id string) string {
	_, bare, _ := strings.Cut(id, "://")
	return bare
}
