package core

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func nodeColumns() []kinds.Column[*corev1.Node] {
	doc := corev1.NodeSystemInfo{}.SwaggerDoc()
	return []kinds.Column[*corev1.Node]{
		kinds.NameColumn[*corev1.Node](),
		{Name: "Status", Description: "The status of the node", Cell: nodeStatusCell},
		{Name: "Roles", Description: "The roles of the node", Cell: nodeRolesCell},
		kinds.AgeColumn[*corev1.Node](),
		{Name: "Version", Description: doc["kubeletVersion"], Cell: func(n *corev1.Node, _ time.Time) any {
			return n.Status.NodeInfo.KubeletVersion
		}},
		nodeAddressColumn("Internal-IP", corev1.NodeInternalIP),
		nodeAddressColumn("External-IP", corev1.NodeExternalIP),
		{Name: "OS-Image", Priority: 1, Description: doc["osImage"], Cell: func(n *corev1.Node, _ time.Time) any {
			return cmp.Or(n.Status.NodeInfo.OSImage, "<unknown>")
		}},
		{Name: "Kernel-Version", Priority: 1, Description: doc["kernelVersion"], Cell: func(n *corev1.Node, _ time.Time) any {
			return cmp.Or(n.Status.NodeInfo.KernelVersion, "<unknown>")
		}},
		{
			Name: "Container-Runtime", Priority: 1, Description: doc["containerRuntimeVersion"],
			Cell: func(n *corev1.Node, _ time.Time) any {
				return cmp.Or(n.Status.NodeInfo.ContainerRuntimeVersion, "<unknown>")
			},
		},
	}
}

func nodeStatusCell(n *corev1.Node, _ time.Time) any {
	status := "Unknown"
	for _, condition := range n.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		status = "NotReady"
		if condition.Status == corev1.ConditionTrue {
			status = "Ready"
		}
	}
	if n.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	return status
}

func nodeRolesCell(n *corev1.Node, _ time.Time) any {
	roles := sets.New(n.Labels["kubernetes.io/role"])
	for key := range n.Labels {
		if role, found := strings.CutPrefix(key, "node-role.kubernetes.io/"); found {
			roles.Insert(role)
		}
	}
	return kinds.OrNone(strings.Join(sets.List(roles.Delete("")), ","))
}

func nodeAddressColumn(name string, addressType corev1.NodeAddressType) kinds.Column[*corev1.Node] {
	return kinds.Column[*corev1.Node]{
		Name: name, Priority: 1, Description: corev1.NodeStatus{}.SwaggerDoc()["addresses"],
		Cell: func(n *corev1.Node, _ time.Time) any {
			for _, address := range n.Status.Addresses {
				if address.Type == addressType {
					return address.Address
				}
			}
			return "<none>"
		},
	}
}
