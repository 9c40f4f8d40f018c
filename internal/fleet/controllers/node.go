package controllers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

const controlPlaneRole = clusterv1.NodeRoleLabelPrefix + "/control-plane"

var nodesByProviderID = &client.Index{Keys: func(obj client.Object) []string { return []string{obj.(*corev1.Node).Spec.ProviderID} }}

// nodeOf returns nil if the machine has no Node, or the cluster cannot be reached.
func (p *pass) nodeOf(m *clusterv1.Machine) (*corev1.Node, error) {
	if p.workload == nil || m.Spec.ProviderID == "" {
		return nil, nil
	}
	nodes, err := client.Nodes.On(p.workload).Lookup(p.remote, nodesByProviderID, m.Spec.ProviderID)
	if len(nodes) == 0 {
		return nil, err
	}
	return nodes[0], err
}

func nodeCondition(node *corev1.Node, name corev1.NodeConditionType) corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == name }); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

func (p *pass) followNode(m *clusterv1.Machine) error {
	// What was last seen stands while there is no connection, or each restart would look like an outage of all machines.
	if p.workload == nil && m.Status.NodeRef.IsDefined() {
		return nil
	}
	node, err := p.nodeOf(m)
	if err != nil {
		return err
	}
	var unready obstacle
	switch {
	case node == nil && m.Status.NodeRef.IsDefined():
		unready = obstacle{"NodeDeleted", "Node " + m.Status.NodeRef.Name + " has been deleted"}
	case node == nil:
		unready = obstacle{"NodeDoesNotExist", "Waiting for a Node with the machine's providerID"}
	case nodeCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue:
		unready = obstacle{"NodeNotReady", fmt.Sprintf("Node %s is not ready: %s", node.Name, nodeCondition(node, corev1.NodeReady).Message)}
	}
	p.unless(m, clusterv1.MachineNodeReadyCondition, "NodeReady", unready)
	if node != nil && unready == (obstacle{}) {
		unready = pressureOn(node)
	}
	p.unless(m, clusterv1.MachineNodeHealthyCondition, "NodeHealthy", unready)
	if node == nil {
		return nil
	}
	m.Status.NodeRef.Name, m.Status.NodeInfo = node.Name, new(node.Status.NodeInfo)
	if running := minorOf(node.Status.NodeInfo.KubeletVersion); running != "" && m.Spec.Version != "" && running != minorOf(m.Spec.Version) {
		p.reportUnhonoured(m, []string{"version, since the node runs " + running})
	} else {
		meta.RemoveStatusCondition(&m.Status.Conditions, honouredCondition)
	}
	return p.labelNode(node, m)
}

func pressureOn(node *corev1.Node) obstacle {
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		if nodeCondition(node, pressure).Status == corev1.ConditionTrue {
			return obstacle{"NodeNotHealthy", fmt.Sprintf("Node %s has %s", node.Name, pressure)}
		}
	}
	return obstacle{}
}

// labelsForNode are those of a machine that its node is not allowed to give itself.
func labelsForNode(m *clusterv1.Machine) map[string]string {
	wanted := map[string]string{}
	for key, value := range m.Labels {
		domain, _, _ := strings.Cut(key, "/")
		if domain == clusterv1.NodeRoleLabelPrefix || strings.HasSuffix("."+domain, ".node-restriction.kubernetes.io") || strings.HasSuffix("."+domain, ".node.cluster.x-k8s.io") {
			wanted[key] = value
		}
	}
	if inControlPlane(m) {
		wanted[controlPlaneRole] = ""
	}
	return wanted
}

func (p *pass) labelNode(node *corev1.Node, m *clusterv1.Machine) error {
	wanted, changed := labelsForNode(m), node.ObjectMeta.DeepCopy()
	for key := range strings.SplitSeq(node.Annotations[clusterv1.LabelsFromMachineAnnotation], ",") {
		delete(changed.Labels, key)
	}
	for key, value := range wanted {
		metav1.SetMetaDataLabel(changed, key, value)
	}
	owner := valueOf(metav1.GetControllerOf(m))
	for key, value := range map[string]string{
		clusterv1.ClusterNameAnnotation: p.key.Name, clusterv1.ClusterNamespaceAnnotation: p.key.Namespace, clusterv1.MachineAnnotation: m.Name,
		clusterv1.OwnerKindAnnotation: owner.Kind, clusterv1.OwnerNameAnnotation: owner.Name,
		clusterv1.LabelsFromMachineAnnotation: strings.Join(slices.Sorted(maps.Keys(wanted)), ","),
	} {
		metav1.SetMetaDataAnnotation(changed, key, value)
	}
	if maps.Equal(changed.Labels, node.Labels) && maps.Equal(changed.Annotations, node.Annotations) {
		return nil
	}
	labelled := object.Shallow(node)
	labelled.ObjectMeta = *changed
	_, err := client.Nodes.On(p.workload).Update(p.remote, labelled)
	return controller.IgnoreNotFound(err)
}
