package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"
)

// newTaintNodesByCondition keeps pods off a new node until the node lifecycle controller has seen it ready.
func newTaintNodesByCondition(Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(_ context.Context, _ string, node *corev1.Node) error {
		notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&notReady) }) {
			node.Spec.Taints = append(node.Spec.Taints, notReady)
		}
		return nil
	})}
}
