package backends

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// Labels returns the labels that the objects that list a Service's backends inherit.
func Labels(service *corev1.Service) map[string]string {
	inherited := labels.Merge(service.Labels, nil)
	delete(inherited, corev1.IsHeadlessService)
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		inherited[corev1.IsHeadlessService] = ""
	}
	return inherited
}

// Family returns the family of an IP address, or "" if it is none.
func Family(ip string) corev1.IPFamily {
	switch address, err := netip.ParseAddr(ip); {
	case err != nil:
		return ""
	case address.Unmap().Is4():
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// IP returns a pod's address of one family, or "".
func IP(pod *corev1.Pod, family corev1.IPFamily) string {
	for _, ip := range pod.Status.PodIPs {
		if Family(ip.IP) == family {
			return ip.IP
		}
	}
	return ""
}

// Hostname returns the name under which a pod appears in a Service's DNS zone, or "".
func Hostname(service *corev1.Service, pod *corev1.Pod) string {
	if pod.Spec.Subdomain != service.Name {
		return ""
	}
	return pod.Spec.Hostname
}

// Reference is the target reference for a pod.
func Reference(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: client.Pods.Kind, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Ports returns a Service's ports as a pod serves them. A named port that the pod lacks is left out.
func Ports(service *corev1.Service, pod *corev1.Pod) []corev1.EndpointPort {
	var ports []corev1.EndpointPort
	for _, port := range service.Spec.Ports {
		number := port.TargetPort.IntVal
		if port.TargetPort.Type == intstr.String {
			number = namedPort(pod, port.TargetPort.StrVal, port.Protocol)
		}
		if number != 0 {
			ports = append(ports, corev1.EndpointPort{Name: port.Name, Port: number, Protocol: port.Protocol, AppProtocol: port.AppProtocol})
		}
	}
	return ports
}

func namedPort(pod *corev1.Pod, name string, protocol corev1.Protocol) int32 {
	find := func(container *corev1.Container) int32 {
		for _, port := range container.Ports {
			if port.Name == name && port.Protocol == protocol {
				return port.ContainerPort
			}
		}
		return 0
	}
	var number int32
	for i := range pod.Spec.Containers {
		number = cmp.Or(number, find(&pod.Spec.Containers[i]))
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; podlife.IsSidecar(container) {
			number = cmp.Or(number, find(container))
		}
	}
	return number
}

// PortsKey is the same for equal sets of ports.
func PortsKey(ports []corev1.EndpointPort) string {
	keys := make([]string, len(ports))
	for i, port := range ports {
		keys[i] = port.Name + " " + strconv.Itoa(int(port.Port)) + " " + string(port.Protocol) + " " + ptr.Deref(port.AppProtocol, "")
	}
	slices.Sort(keys)
	return strings.Join(keys, ",")
}

// TriggerTime is the value of the annotation that says when the change that is being published happened.
func TriggerTime(service *corev1.Service, pods []*corev1.Pod) string {
	latest := service.CreationTimestamp.Time
	for _, pod := range pods {
		if ready := podcondition.Find(pod, corev1.PodReady); ready != nil && ready.LastTransitionTime.After(latest) {
			latest = ready.LastTransitionTime.Time
		}
	}
	return latest.UTC().Format(time.RFC3339Nano)
}

// HoldsLeaderLock reports whether an Endpoints object serves for leader election and lists no backends.
func HoldsLeaderLock(endpoints *corev1.Endpoints) bool {
	return metav1.HasAnnotation(endpoints.ObjectMeta, "control-plane.alpha.kubernetes.io/leader")
}
