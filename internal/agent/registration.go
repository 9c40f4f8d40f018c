package agent

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// uninitializedTaint keeps pods away until a cloud controller manager has seen the node.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// register creates the Node, already Ready, or takes over the one that exists.
func (n *node) register(ctx context.Context) error {
	nodes := client.Nodes.On(n.client)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		existing, err := nodes.GetLatest(ctx, "", n.name)
		if apierrors.IsNotFound(err) && *n.settings.RegisterNode {
			return n.create(ctx)
		} else if err != nil {
			return ignoreNotFound(err)
		}
		labelled := existing.DeepCopy()
		for key, value := range n.labels(n.machine.Describe(ctx, existing)) {
			metav1.SetMetaDataLabel(&labelled.ObjectMeta, key, value)
		}
		annotate(labelled, n.annotations())
		if !maps.Equal(labelled.Labels, existing.Labels) || !maps.Equal(labelled.Annotations, existing.Annotations) {
			if _, err := nodes.Update(ctx, labelled); err != nil {
				return err
			}
		}
		return n.report(ctx)
	})
}

// refusedByAdmission is true of what a user's webhook or policy may have answered. That must not stop the server,
// without which it cannot be removed.
func refusedByAdmission(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) ||
		err != nil && (strings.Contains(err.Error(), "admission webhook") || strings.Contains(err.Error(), "ValidatingAdmissionPolicy"))
}

// registerLate is register for a node that already runs.
func (n *node) registerLate(ctx context.Context) error {
	if err := n.register(ctx); err != nil {
		return err
	}
	n.agent.heartbeats.Add(n)
	return nil
}

func (n *node) create(ctx context.Context) error {
	described := n.machine.Describe(ctx, nil)
	node := newNodeObject(n.name, n.labels(described), n.settings)
	annotate(node, n.annotations())
	if described.PodCIDR != "" {
		node.Spec.PodCIDR, node.Spec.PodCIDRs = described.PodCIDR, []string{described.PodCIDR}
	}
	node.Status = n.status(corev1.NodeStatus{}, described)
	if _, err := client.Nodes.On(n.client).Create(ctx, node); err != nil {
		return err
	}
	n.announceChanges(nil, node.Status.Conditions)
	return nil
}

func (n *node) labels(described Description) map[string]string {
	labels := map[string]string{
		corev1.LabelHostname:      described.Name,
		corev1.LabelOSStable:      described.Info.OperatingSystem,
		corev1.LabelArchStable:    described.Info.Architecture,
		"beta.kubernetes.io/os":   described.Info.OperatingSystem,
		"beta.kubernetes.io/arch": described.Info.Architecture,
	}
	maps.Copy(labels, described.Labels)
	maps.Copy(labels, n.settings.NodeLabels)
	return labels
}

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
