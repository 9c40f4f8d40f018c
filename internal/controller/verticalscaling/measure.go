package verticalscaling

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// measure adds what the pods use now, and their OOM kills. It returns why their usage is unknown, if it is.
func (r *round) measure(ctx context.Context) error {
	pods, uids := map[string]*corev1.Pod{}, sets.New[types.UID]()
	for _, pod := range r.pods {
		pods[pod.Name] = pod
		uids.Insert(pod.UID)
		r.recordKills(pod)
	}
	for _, u := range r.usages {
		u.retire(uids.Has, r.now)
	}
	if len(pods) == 0 {
		return nil
	}
	measured, err := r.env.Metrics.Pods(ctx, r.autoscaler.Namespace, commonLabels(r.pods).AsSelector())
	if err != nil {
		return fmt.Errorf("cannot read metrics.k8s.io: %w", err)
	}
	for _, metrics := range measured {
		pod := pods[metrics.Name]
		for _, container := range metrics.Containers {
			if pod != nil && slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name }) {
				u := r.usageOf(container.Name)
				if u.samples == 0 {
					r.checkpointDue = time.Time{}
				}
				u.record(pod.UID, container.Usage, metrics.Timestamp.Time, r.now)
			}
		}
	}
	return nil
}

// commonLabels narrow the question for metrics, whatever the kind of target.
func commonLabels(pods []*corev1.Pod) labels.Set {
	common := maps.Clone(pods[0].Labels)
	for _, pod := range pods[1:] {
		maps.DeleteFunc(common, func(key, value string) bool {
			other, set := pod.Labels[key]
			return !set || other != value
		})
	}
	return common
}

func (r *round) usageOf(container string) *usage {
	if r.usages[container] == nil {
		r.usages[container] = newUsage()
	}
	return r.usages[container]
}

func (r *round) recordKills(pod *corev1.Pod) {
	for _, container := range inForce(pod).Spec.Containers {
		u, resources := r.usageOf(container.Name), container.Resources
		u.recordSize(pod.UID, max(sizing.Amount(resources.Requests, corev1.ResourceMemory), sizing.Amount(resources.Limits, corev1.ResourceMemory)), r.now)
		kill := lastKill(pod, container.Name)
		if kill != nil && u.recordKill(pod.UID, kill.FinishedAt.Time, r.autoscaler.Spec.PolicyFor(container.Name), r.now) {
			r.checkpointDue = time.Time{}
		}
	}
}

// lastKill returns how a container last ended, if that was for want of memory.
func lastKill(pod *corev1.Pod, container string) *corev1.ContainerStateTerminated {
	for _, status := range pod.Status.ContainerStatuses {
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); status.Name == container && ended != nil && ended.Reason == "OOMKilled" {
			return ended
		}
	}
	return nil
}

// inForce returns a pod whose spec has the resources that its node has applied. It must not be changed.
func inForce(pod *corev1.Pod) *corev1.Pod {
	if podcondition.Resize(pod) == "" {
		return pod
	}
	applied := *pod
	applied.Spec.Containers = slices.Clone(pod.Spec.Containers)
	for i, container := range applied.Spec.Containers {
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == container.Name && status.Resources != nil {
				applied.Spec.Containers[i].Resources = *status.Resources
			}
		}
	}
	return &applied
}
