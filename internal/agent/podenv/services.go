package podenv

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const apiService = "kubernetes"

// ServiceVariables announces the API server, at the address where pods reach it, and the Services of the pod's
// namespace unless the pod declines them.
func ServiceVariables(pod *corev1.Pod, api netip.AddrPort, services []*corev1.Service) *Variables {
	vars := &Variables{}
	if api.IsValid() {
		vars.announce(apiService, api.Addr().String(), []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: int32(api.Port())}})
	}
	if !ptr.Deref(pod.Spec.EnableServiceLinks, true) {
		return vars
	}
	for _, service := range services {
		ip := service.Spec.ClusterIP
		announced := api.IsValid() && service.Name == apiService && service.Namespace == metav1.NamespaceDefault
		if ip != "" && ip != corev1.ClusterIPNone && len(service.Spec.Ports) > 0 && !announced {
			vars.announce(service.Name, ip, service.Spec.Ports)
		}
	}
	return vars
}

// announce sets both Kubernetes' own variables and those of Docker links.
func (v *Variables) announce(service, ip string, ports []corev1.ServicePort) {
	prefix := variableName(service)
	v.set(prefix+"_SERVICE_HOST", ip)
	for i, port := range ports {
		number, protocol := strconv.Itoa(int(port.Port)), strings.ToLower(string(port.Protocol))
		address := protocol + "://" + net.JoinHostPort(ip, number)
		if i == 0 {
			v.set(prefix+"_SERVICE_PORT", number)
			v.set(prefix+"_PORT", address)
		}
		if port.Name != "" {
			v.set(prefix+"_SERVICE_PORT_"+variableName(port.Name), number)
		}
		link := fmt.Sprintf("%s_PORT_%s_%s", prefix, number, port.Protocol)
		v.set(link, address)
		v.set(link+"_PROTO", protocol)
		v.set(link+"_PORT", number)
		v.set(link+"_ADDR", ip)
	}
}

func variableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
