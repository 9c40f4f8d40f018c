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

// newNodeObject has what the settings say, and others may change afterwards.
func newNodeObject(name string, labels map[string]string, settings *nodeconfig.Settings) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: labels, Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
	}}
	node.Spec.ProviderID, node.Spec.Taints = settings.ProviderID, slices.Clone(settings.RegisterWithTaints)
	if settings.CloudProvider != nodeconfig.ExternalCloud {
		return node
	}
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: uninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	if settings.NodeIP.IsValid() {
		node.Annotations["alpha.kubernetes.io/provided-node-ip"] = settings.NodeIP.String()
	}
	return node
}

// annotate removes the annotations whose value is empty.
func annotate(node *corev1.Node, annotations map[string]string) {
	for key, value := range annotations {
		if delete(node.Annotations, key); value != "" {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
		}
	}
}

func (n *node) annotations() map[string]string {
	if n.instant {
		return nil
	}
	return n.agent.Annotations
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
