package plugins

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// nodePorts keeps apart pods that want the same host port.
type nodePorts struct{}

// hostPorts lists the host ports of a pod's containers and sidecars.
func hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	collect := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; podlife.IsSidecar(c) {
			collect(c)
		}
	}
	for i := range pod.Spec.Containers {
		collect(&pod.Spec.Containers[i])
	}
	return ports
}

func holdsAnyPort(pod *corev1.Pod, wanted []corev1.ContainerPort) bool {
	anyAddress := func(port corev1.ContainerPort) bool { return port.HostIP == "" || port.HostIP == "0.0.0.0" }
	for _, held := range hostPorts(pod) {
		for _, port := range wanted {
			if held.HostPort == port.HostPort && held.Protocol == port.Protocol && (held.HostIP == port.HostIP || anyAddress(held) || anyAddress(port)) {
				return true
			}
		}
	}
	return false
}

func (nodePorts) Filter(_ context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	wanted := hostPorts(pod.Pod)
	if len(wanted) == 0 {
		return nil, nil
	}
	free := func(node *scheduling.Node) bool {
		return !slices.ContainsFunc(node.Pods, func(other *scheduling.Pod) bool { return holdsAnyPort(other.Pod, wanted) })
	}
	return unless(free, scheduling.Reject("node(s) didn't have free ports for the requested pod ports")), nil
}

func (nodePorts) Hint(_ context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	left := podLeft(change)
	return nodeAdded(change) || left != nil && holdsAnyPort(left, hostPorts(pod.Pod))
}
