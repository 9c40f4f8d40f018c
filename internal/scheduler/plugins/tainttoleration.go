package plugins

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// taintToleration keeps pods off nodes whose taints they do not tolerate, and steers them from PreferNoSchedule.
type taintToleration struct{ Env }

func tolerates(pod *corev1.Pod, taint *corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, taint, false)
}

// barringTaint returns the first taint that keeps the pod off the node, or nil.
func barringTaint(pod *corev1.Pod, node *corev1.Node) *corev1.Taint {
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(pod, taint) {
			return taint
		}
	}
	return nil
}

func (taintToleration) Filter(_ context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	// Nodes of a pool have the same taints.
	var judged []corev1.Taint
	var verdict *scheduling.Rejection
	return func(node *scheduling.Node) *scheduling.Rejection {
		if len(node.Spec.Taints) == 0 {
			return nil
		}
		if !view.SameTaints(judged, node.Spec.Taints) {
			judged, verdict = node.Spec.Taints, nil
			if taint := barringTaint(pod.Pod, node.Node); taint != nil {
				verdict = scheduling.RejectUnresolvable(fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value))
			}
		}
		return verdict
	}, nil
}

func (p taintToleration) Score(_ context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	for i := 0; i < len(nodes) && p.View.AnyNodeDiscourages(); i++ {
		node := nodes[i]
		for j := range node.Spec.Taints {
			if taint := &node.Spec.Taints[j]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerates(pod.Pod, taint) {
				scores[i]++
			}
		}
	}
	scaleToBest(scores)
	for i := range scores {
		scores[i] = scheduling.MaxScore - scores[i]
	}
	return nil
}

func (taintToleration) Hint(_ context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	return nodeBeganTo(change, func(node *corev1.Node) bool { return barringTaint(pod.Pod, node) == nil })
}
