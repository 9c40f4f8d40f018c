package nodelifecycle

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEvictionIsHeldBackInALargeOutage(t *testing.T) {
	for _, test := range []struct {
		ready, notReady, readyElsewhere int
		want                            evictionPolicy
	}{{2, 1, 0, evict}, {1, 2, 0, evict}, {2, 3, 0, holdBack}, {20, 40, 0, evict}, {0, 3, 1, evict}, {0, 1, 0, callOff}} {
		z := zones{}
		add := func(count int, zone string, status corev1.ConditionStatus) *corev1.Node {
			node := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: zone}},
				Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}},
			}
			for range count {
				z.update(nil, node)
			}
			return node
		}
		add(test.ready, "a", corev1.ConditionTrue)
		add(test.readyElsewhere, "b", corev1.ConditionTrue)
		node := add(test.notReady, "a", corev1.ConditionUnknown)
		policy := z.policyFor(node)
		evicts := slices.ContainsFunc(withTaintsAndLabels(node, policy, metav1.Now()).Spec.Taints, evictsForReadiness)
		if policy != test.want || evicts != (test.want == evict) {
			t.Errorf("%+v: got policy %d, NoExecute taint %t", test, policy, evicts)
		}
	}
}
