package nodelifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// conditionTaints says which condition keeps new pods off a node by which taint.
var conditionTaints = []struct {
	condition corev1.NodeConditionType
	status    corev1.ConditionStatus
	key       string
}{
	{corev1.NodeReady, corev1.ConditionFalse, corev1.TaintNodeNotReady},
	{corev1.NodeReady, corev1.ConditionUnknown, corev1.TaintNodeUnreachable},
	{corev1.NodeMemoryPressure, corev1.ConditionTrue, corev1.TaintNodeMemoryPressure},
	{corev1.NodeDiskPressure, corev1.ConditionTrue, corev1.TaintNodeDiskPressure},
	{corev1.NodePIDPressure, corev1.ConditionTrue, corev1.TaintNodePIDPressure},
	{corev1.NodeNetworkUnavailable, corev1.ConditionTrue, corev1.TaintNodeNetworkUnavailable},
}

// withTaintsAndLabels returns the node as its conditions demand it, or nil if it is so already.
func withTaintsAndLabels(node *corev1.Node, policy evictionPolicy, now metav1.Time) *corev1.Node {
	updated, changed := *node, false
	want := func(key string, effect corev1.TaintEffect, wanted bool) {
		matches := func(taint corev1.Taint) bool { return taint.Key == key && taint.Effect == effect }
		if slices.ContainsFunc(updated.Spec.Taints, matches) == wanted {
			return
		}
		changed = true
		updated.Spec.Taints = slices.DeleteFunc(slices.Clone(updated.Spec.Taints), matches)
		if wanted {
			updated.Spec.Taints = append(updated.Spec.Taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: &now})
		}
	}
	evicting := policy == evict || policy == holdBack && slices.ContainsFunc(node.Spec.Taints, evictsForReadiness)
	for _, rule := range conditionTaints {
		applies := statusOf(node, rule.condition) == rule.status
		want(rule.key, corev1.TaintEffectNoSchedule, applies)
		if rule.condition == corev1.NodeReady {
			want(rule.key, corev1.TaintEffectNoExecute, applies && evicting)
		}
	}
	want(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, node.Spec.Unschedulable)

	for _, stable := range []string{corev1.LabelOSStable, corev1.LabelArchStable} {
		if value, ok := node.Labels[stable]; ok && node.Labels["beta."+stable] != value {
			updated.Labels, changed = controller.With(updated.Labels, "beta."+stable, value), true
		}
	}
	if !changed {
		return nil
	}
	return &updated
}

func evictsForReadiness(taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoExecute && (taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable)
}
