// Package membership is what the servers and the nodes on other machines agree on: the objects and annotations through
// which they learn of each other.
package membership

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// The annotations of a Node.
const (
	// AddressAnnotation holds the address at which other machines reach a node's pods. The nodes that have it are the
	// cluster's machines, as opposed to simulated nodes and those of real kubelets.
	AddressAnnotation = "node.pinnace/address"
	// CertifiedAnnotation says that the node's API shows a certificate from the cluster's authority.
	CertifiedAnnotation = "node.pinnace/certified"
	// LeavingAnnotation asks for the node's removal, which a node may not carry out itself.
	LeavingAnnotation = "node.pinnace/leaving"
)

// The ConfigMap in kube-public that holds Settings, and its key.
const (
	SettingsName = "pinnace-nodes"
	SettingsKey  = "settings.json"
)

// The ways in which pods' packets get to another machine.
const (
	VXLAN  = "vxlan"
	Direct = "direct" // by plain routes to the machines on the same subnet, and by VXLAN to the rest
)

// Settings are what every node must have in common with the servers.
type Settings struct {
	Release       release.Options `json:"release"`
	ClusterCIDR   netip.Prefix    `json:"clusterCIDR"`
	ServiceCIDRs  []netip.Prefix  `json:"serviceCIDRs"`
	ClusterDomain string          `json:"clusterDomain"`
	PodNetwork    string          `json:"podNetwork"`
}

// Address is zero unless the node is one of the cluster's machines.
func Address(node *corev1.Node) netip.Addr {
	if node == nil {
		return netip.Addr{}
	}
	if address, _ := netip.ParseAddr(node.Annotations[AddressAnnotation]); address.Is4() && address.IsGlobalUnicast() {
		return address
	}
	return netip.Addr{}
}

// PodSubnet is zero until the node has an IPv4 range.
func PodSubnet(node *corev1.Node) netip.Prefix {
	for _, text := range node.Spec.PodCIDRs {
		if subnet, _ := netip.ParsePrefix(text); subnet.Addr().Is4() {
			return subnet.Masked()
		}
	}
	return netip.Prefix{}
}
