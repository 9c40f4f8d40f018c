package plugins

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// nodeUnschedulable keeps pods off cordoned nodes.
type nodeUnschedulable struct{}

func (nodeUnschedulable) Filter(_ context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	if tolerates(pod.Pod, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return nil, nil
	}
	open := func(node *scheduling.Node) bool { return !node.Spec.Unschedulable }
	return unless(open, scheduling.RejectUnresolvable("node(s) were unschedulable")), nil
}

func (nodeUnschedulable) Hint(_ context.Context, _ *scheduling.Pod, change scheduling.Change) bool {
	return nodeBeganTo(change, func(node *corev1.Node) bool { return !node.Spec.Unschedulable })
}
