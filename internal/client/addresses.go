package client

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	netutils "k8s.io/utils/net"
)

// The ranges of cluster IPs, and the addresses in them that are taken.
var (
	ServiceCIDRs = clusterScoped[*networkingv1beta1.ServiceCIDR](networkingv1beta1.SchemeGroupVersion, "servicecidrs", "ServiceCIDR")
	IPAddresses  = clusterScoped[*networkingv1beta1.IPAddress](networkingv1beta1.SchemeGroupVersion, "ipaddresses", "IPAddress")
)

// ServicesByClusterIP finds a Service by any of its addresses, spelled as the name of an IPAddress.
var ServicesByClusterIP = &Index{Keys: func(obj Object) (addresses []string) {
	for _, text := range obj.(*corev1.Service).Spec.ClusterIPs {
		if ip := netutils.ParseIPSloppy(text); ip != nil {
			addresses = append(addresses, ip.String())
		}
	}
	return addresses
}}
