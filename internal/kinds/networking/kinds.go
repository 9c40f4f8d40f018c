// Package networking holds the kinds of networking.k8s.io.
package networking

import "github.com/pinnace-k8s/pinnace/internal/kinds"

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{ingress, ingressClass, networkPolicy, ipAddress, serviceCIDR}
}
