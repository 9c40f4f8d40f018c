package agent

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
)

// uninitializedTaint keeps pods away until a cloud controller manager has seen the node.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// applySettings gives a new Node what the settings say, and others may change afterwards.
func (n *node) applySettings(node *corev1.Node) {
	node.Spec.ProviderID, node.Spec.Taints = n.settings.ProviderID, slices.Clone(n.settings.RegisterWithTaints)
	if n.settings.CloudProvider != nodeconfig.ExternalCloud {
		return
	}
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: uninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	if n.settings.NodeIP.IsValid() {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, "alpha.kubernetes.io/provided-node-ip", n.settings.NodeIP.String())
	}
}

// addresses leaves the last word to a cloud controller manager, if there is one.
func (n *node) addresses(old []corev1.NodeAddress) []corev1.NodeAddress {
	if n.settings.CloudProvider == nodeconfig.ExternalCloud && len(old) > 0 {
		return old
	}
	return []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.ip}, {Type: corev1.NodeHostName, Address: n.name}}
}

func (n *node) leaseDuration() time.Duration {
	return time.Duration(n.settings.NodeLeaseDurationSeconds) * time.Second
}
