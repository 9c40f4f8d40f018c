package plugins

import (
	"context"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// schedulingGates holds a pod until its spec.schedulingGates are removed.
type schedulingGates struct{ onlyThePodMatters }

func (schedulingGates) Ready(_ context.Context, pod *scheduling.Pod) bool {
	return len(pod.Spec.SchedulingGates) == 0
}

// onlyThePodMatters is the hint of a plugin whose answer depends on nothing in the cluster.
type onlyThePodMatters struct{}

func (onlyThePodMatters) Hint(context.Context, *scheduling.Pod, scheduling.Change) bool { return false }
