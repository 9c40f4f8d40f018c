package nodelifecycle

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func findCondition(node *corev1.Node, conditionType corev1.NodeConditionType) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == conditionType {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

func statusOf(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.ConditionStatus {
	if condition := findCondition(node, conditionType); condition != nil {
		return condition.Status
	}
	return ""
}

// readiness is "" for a node that has never reported.
func readiness(node *corev1.Node) corev1.ConditionStatus { return statusOf(node, corev1.NodeReady) }

// reportedSince reports whether a change of a node's status is a sign of life.
func reportedSince(old, node *corev1.Node) bool {
	before, now := findCondition(old, corev1.NodeReady), findCondition(node, corev1.NodeReady)
	return now != nil && now.Status != corev1.ConditionUnknown &&
		(before == nil || before.Status != now.Status || !before.LastHeartbeatTime.Equal(&now.LastHeartbeatTime))
}

// MarkSilent returns the node with all that its agent reports set to unknown, or nil if that is so already.
func MarkSilent(node *corev1.Node, now metav1.Time) *corev1.Node {
	marked, changed := node.DeepCopy(), false
	for _, conditionType := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		switch condition := findCondition(marked, conditionType); {
		case condition == nil:
			marked.Status.Conditions = append(marked.Status.Conditions, corev1.NodeCondition{
				Type: conditionType, Status: corev1.ConditionUnknown, Reason: "NodeStatusNeverUpdated", Message: "Kubelet never posted node status.",
				LastHeartbeatTime: node.CreationTimestamp, LastTransitionTime: now,
			})
		case condition.Status != corev1.ConditionUnknown:
			condition.Status, condition.LastTransitionTime = corev1.ConditionUnknown, now
			condition.Reason, condition.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
		default:
			continue
		}
		changed = true
	}
	if !changed {
		return nil
	}
	return marked
}
