// Package networking holds the kinds of networking.k8s.io.
package networking

import (
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{ingress, ingressClass, networkPolicy, stableIPAddress, stableServiceCIDR, ipAddress, serviceCIDR}
}

var stableServiceCIDR = kinds.Twin[*networkingv1.ServiceCIDR, *networkingv1beta1.ServiceCIDR](serviceCIDR, networkingv1.SchemeGroupVersion)
