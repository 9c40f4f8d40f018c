package kinds

import networkingv1 "k8s.io/api/networking/v1"

// ClusterIPAllocator is the manager that the IPAddress of a cluster IP names.
const ClusterIPAllocator = "ipallocator.k8s.io"

// ShowsClusterIP reports whether an IPAddress only shows an address that a Service holds.
func ShowsClusterIP(address Object) bool {
	return address.GetLabels()[networkingv1.LabelManagedBy] == ClusterIPAllocator
}
