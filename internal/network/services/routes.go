package services

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/network"
)

// otherProxyLabel hands a Service to another proxy.
const otherProxyLabel = "service.kubernetes.io/service-proxy-name"

// Node is what routes depend on, apart from the API's objects.
type Node struct {
	Name   string
	IP     netip.Addr
	Subnet netip.Prefix // of its pods
	// API is where the API server listens for pods. Zero means at the endpoints of its Service.
	API netip.AddrPort
	// OneOfSeveral leaves it to a controller to publish the addresses of load balancers.
	OneOfSeveral bool

	zone string
}

// A plan is what one object needs of the node, and what the node cannot do for it.
type plan struct {
	routes     []network.Route
	health     health
	shortfalls []string
}

func frontend(protocol corev1.Protocol, address netip.Addr, port int32) network.Frontend {
	return network.Frontend{Protocol: string(protocol), AddrPort: netip.AddrPortFrom(address, uint16(port))}
}

func onlyIPv4(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		if address, _ := netip.ParseAddr(text); address.Is4() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func proxied(service *corev1.Service) bool {
	return len(onlyIPv4(service.Spec.ClusterIPs...)) > 0 && !metav1.HasLabel(service.ObjectMeta, otherProxyLabel)
}

// Balanced reports whether the node is the Service's load balancer.
func Balanced(service *corev1.Service) bool {
	return proxied(service) && service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
}

func (n Node) planService(service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) plan {
	p := plan{shortfalls: n.shortfalls(service)}
	if !proxied(service) {
		return p
	}
	if port := service.Spec.HealthCheckNodePort; port != 0 {
		p.health = health{port, n.readyHere(endpointSlices)}
	}
	near := nearest(n.Name, n.zone, endpointSlices)
	for _, port := range service.Spec.Ports {
		all, local := backends(near, port, ""), backends(endpointSlices, port, n.Name)
		if len(all) == 0 { // The zone's endpoints may lack this port.
			all = backends(endpointSlices, port, "")
		}
		if service.Namespace == metav1.NamespaceDefault && service.Name == "kubernetes" && n.API.IsValid() {
			all = []netip.AddrPort{n.API}
		}
		p.routes = append(p.routes, n.portRoutes(service, port, all, local)...)
	}
	return p
}

func (n Node) shortfalls(service *corev1.Service) (found []string) {
	spec := service.Spec
	if slices.ContainsFunc(slices.Concat(spec.ClusterIPs, spec.ExternalIPs), func(ip string) bool { return strings.Contains(ip, ":") }) {
		found = append(found, "This node forwards only IPv4, so nothing answers on the Service's IPv6 addresses")
	}
	if Balanced(service) && spec.LoadBalancerIP != "" && spec.LoadBalancerIP != n.IP.String() {
		found = append(found, "The load balancer has the node's address and not loadBalancerIP; put that address in externalIPs")
	}
	return found
}

func (n Node) portRoutes(service *corev1.Service, port corev1.ServicePort, all, local []netip.AddrPort) (routes []network.Route) {
	spec := service.Spec
	add := func(addresses []netip.Addr, number int32, masquerade bool, choices []network.Choice) {
		if len(all) == 0 {
			choices = nil
		}
		for _, address := range addresses {
			routes = append(routes, network.Route{
				Frontend: frontend(port.Protocol, address, number), Choices: choices, Masquerade: masquerade, Affinity: affinity(service),
			})
		}
	}
	internal := all
	if ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal {
		internal = local
	}
	add(onlyIPv4(spec.ClusterIPs...), port.Port, false, []network.Choice{{Backends: internal}})

	masquerade := spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal
	external := []network.Choice{{Backends: all}}
	if !masquerade && !slices.Equal(all, local) { // The policy is only for clients outside the cluster.
		external = []network.Choice{{Clients: n.Subnet, Backends: all}, {Backends: local}}
	}
	if port.NodePort != 0 {
		add([]netip.Addr{netip.IPv4Unspecified()}, port.NodePort, masquerade, external)
	}
	add(n.balancerAddresses(service), port.Port, masquerade, restrict(external, sourceRanges(service)))
	add(onlyIPv4(spec.ExternalIPs...), port.Port, masquerade, external)
	return routes
}

func affinity(service *corev1.Service) time.Duration {
	config := service.Spec.SessionAffinityConfig
	if service.Spec.SessionAffinity != corev1.ServiceAffinityClientIP || config == nil || config.ClientIP == nil {
		return 0
	}
	return time.Duration(ptr.Deref(config.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)) * time.Second
}

func (n Node) balancerAddresses(service *corev1.Service) (addresses []netip.Addr) {
	if Balanced(service) {
		return []netip.Addr{n.IP}
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ptr.Deref(ingress.IPMode, "") != corev1.LoadBalancerIPModeProxy {
			addresses = append(addresses, slices.DeleteFunc(onlyIPv4(ingress.IP), netip.Addr.IsLoopback)...)
		}
	}
	return addresses
}

func sourceRanges(service *corev1.Service) []string {
	annotated := strings.TrimSpace(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey])
	if len(service.Spec.LoadBalancerSourceRanges) > 0 || annotated == "" {
		return service.Spec.LoadBalancerSourceRanges
	}
	return strings.Split(annotated, ",")
}

// restrict narrows choices to the clients in ranges, if there are any.
func restrict(choices []network.Choice, ranges []string) (narrowed []network.Choice) {
	if len(ranges) == 0 {
		return choices
	}
	for _, choice := range choices {
		for _, text := range ranges {
			allowed, _ := netip.ParsePrefix(strings.TrimSpace(text))
			if !allowed.Addr().Is4() || choice.Clients.IsValid() && !choice.Clients.Overlaps(allowed) {
				continue
			}
			if choice.Clients.Bits() > allowed.Bits() {
				allowed = choice.Clients
			}
			narrowed = append(narrowed, network.Choice{Clients: allowed, Backends: choice.Backends})
		}
	}
	if len(narrowed) == 0 {
		return []network.Choice{{}}
	}
	return narrowed
}

// backends returns a port's ready endpoints on a node, or on all for "". Without any, those that still serve while
// they terminate are better than none.
func backends(endpointSlices []*discoveryv1.EndpointSlice, port corev1.ServicePort, node string) []netip.AddrPort {
	var ready, draining []netip.AddrPort
	for _, slice := range endpointSlices {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return p.Port != nil && ptr.Deref(p.Name, "") == port.Name && ptr.Deref(p.Protocol, corev1.ProtocolTCP) == port.Protocol
		})
		if i < 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			addresses := onlyIPv4(endpoint.Addresses...)
			if len(addresses) == 0 || node != "" && ptr.Deref(endpoint.NodeName, "") != node {
				continue
			}
			backend := netip.AddrPortFrom(addresses[0], uint16(*slice.Ports[i].Port))
			switch is := endpoint.Conditions; {
			case ptr.Deref(is.Ready, true):
				ready = append(ready, backend)
			case ptr.Deref(is.Serving, true) && ptr.Deref(is.Terminating, false):
				draining = append(draining, backend)
			}
		}
	}
	if len(ready) == 0 {
		ready = draining
	}
	slices.SortFunc(ready, netip.AddrPort.Compare)
	return slices.Compact(ready)
}
