package bootstrap

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

const apiServiceName = "kubernetes"

// Namespaces are those that every cluster has.
func Namespaces() []Object {
	var objects []Object
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		objects = append(objects, Object{Resource: client.Namespaces.Resource, Wanted: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}})
	}
	return objects
}

// PriorityClasses are the two classes for system pods.
func PriorityClasses() []Object {
	class := func(name string, value int32, description string) Object {
		return Object{Resource: client.PriorityClasses.Resource, Wanted: &schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, Description: description,
		}}
	}
	return []Object{
		class("system-node-critical", 2000001000, "For pods that a node cannot work without."),
		class("system-cluster-critical", 2000000000, "For pods that the cluster cannot work without, on whichever node."),
	}
}

// LegacyTokenTracking tells Kubernetes' controller manager, which may run against Pinnace, the cluster's first day.
func LegacyTokenTracking(now time.Time) Object {
	return Object{Resource: client.ConfigMaps.Resource, Wanted: &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-apiserver-legacy-service-account-token-tracking"},
		Data:       map[string]string{"since": now.UTC().Format(time.DateOnly)},
	}}
}

// APIServerService is the Service through which pods find the API server.
func APIServerService(clusterIP netip.Addr, port uint16) Object {
	ports := []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt32(int32(port))}}
	return Object{
		Resource: client.Services.Resource,
		Wanted: &corev1.Service{
			ObjectMeta: apiServerMeta(map[string]string{"component": "apiserver", "provider": "kubernetes"}),
			Spec:       corev1.ServiceSpec{ClusterIP: clusterIP.String(), Ports: ports},
		},
		Repair: Enforce(func(service *corev1.Service) { service.Spec.Ports = ports }),
	}
}

// APIServerEndpoints lead that Service to some addresses, none of which may be a loopback one. An EndpointSlice has one
// port and one family, so it gets only the addresses that share those of the first.
func APIServerEndpoints(addresses []netip.AddrPort) []Object {
	address := addresses[0]
	var subsets []corev1.EndpointSubset
	var alike []discoveryv1.Endpoint
	for _, other := range slices.Compact(slices.SortedFunc(slices.Values(addresses), netip.AddrPort.Compare)) {
		ip, port := other.Addr().String(), int32(other.Port())
		i := slices.IndexFunc(subsets, func(s corev1.EndpointSubset) bool { return s.Ports[0].Port == port })
		if i < 0 {
			i, subsets = len(subsets), append(subsets, corev1.EndpointSubset{Ports: []corev1.EndpointPort{{Name: "https", Port: port, Protocol: corev1.ProtocolTCP}}})
		}
		subsets[i].Addresses = append(subsets[i].Addresses, corev1.EndpointAddress{IP: ip})
		if other.Port() == address.Port() && other.Addr().Is6() == address.Addr().Is6() {
			alike = append(alike, discoveryv1.Endpoint{Addresses: []string{ip}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}})
		}
	}
	setSubsets := func(e *corev1.Endpoints) { e.Subsets = subsets }
	setSlice := func(s *discoveryv1.EndpointSlice) {
		s.Endpoints = alike
		s.Ports = []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(address.Port())), Protocol: new(corev1.ProtocolTCP)}}
	}
	endpoints := &corev1.Endpoints{ObjectMeta: apiServerMeta(map[string]string{discoveryv1.LabelSkipMirror: "true"})}
	slice := &discoveryv1.EndpointSlice{ObjectMeta: apiServerMeta(map[string]string{discoveryv1.LabelServiceName: apiServiceName}), AddressType: discoveryv1.AddressTypeIPv4}
	if address.Addr().Is6() {
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	setSubsets(endpoints)
	setSlice(slice)
	return []Object{
		{Resource: client.Endpoints.Resource, Wanted: endpoints, Repair: Enforce(setSubsets)},
		{Resource: client.EndpointSlices.Resource, Wanted: slice, Repair: Enforce(setSlice)},
	}
}

func apiServerMeta(labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: apiServiceName, Labels: labels}
}

// Enforce makes a Repair from a function that sets the fields which must hold.
func Enforce[T client.Object](set func(T)) func(client.Object) client.Object {
	return func(existing client.Object) client.Object {
		repaired := object.Copy(existing)
		if set(repaired.(T)); apiequality.Semantic.DeepEqual(repaired, existing) {
			return nil
		}
		return repaired
	}
}
