package services

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// hostPorts lists the ports that this node must forward to a pod, which may be nil.
func (n Node) hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	if pod == nil || pod.Spec.NodeName != n.Name || pod.Spec.HostNetwork || podlife.Finished(pod) {
		return nil
	}
	collect := func(container *corev1.Container) {
		ports = append(ports, container.Ports...)
	}
	for i := range pod.Spec.InitContainers {
		if sidecar := &pod.Spec.InitContainers[i]; sidecar.RestartPolicy != nil {
			collect(sidecar)
		}
	}
	for i := range pod.Spec.Containers {
		collect(&pod.Spec.Containers[i])
	}
	return slices.DeleteFunc(ports, func(port corev1.ContainerPort) bool { return port.HostPort == 0 })
}

func (n Node) planPod(pod *corev1.Pod) (p plan) {
	for _, port := range n.hostPorts(pod) {
		address, _ := netip.ParseAddr(cmp.Or(port.HostIP, "0.0.0.0"))
		if !address.Is4() {
			p.shortfalls = append(p.shortfalls, fmt.Sprintf("This node does not forward hostPort %d on %s; "+
				"give an IPv4 hostIP, such as %s", port.HostPort, port.HostIP, n.IP))
			continue
		}
		for _, ip := range onlyIPv4(pod.Status.PodIP) {
			backend := netip.AddrPortFrom(ip, uint16(port.ContainerPort))
			p.routes = append(p.routes, network.RouteTo(frontend(port.Protocol, address, port.HostPort), backend))
			if address.IsUnspecified() { // As a frontend, that leaves out localhost.
				p.routes = append(p.routes, network.RouteTo(frontend(port.Protocol, netip.AddrFrom4([4]byte{127, 0, 0, 1}), port.HostPort), backend))
			}
		}
	}
	return p
}
