package slicing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// identity tells one endpoint from another. Pods on the host's network share an address.
type identity struct{ address, target string }

func identify(endpoint *discoveryv1.Endpoint) identity {
	var id identity
	if len(endpoint.Addresses) > 0 {
		id.address = endpoint.Addresses[0]
	}
	if endpoint.TargetRef != nil {
		id.target = endpoint.TargetRef.Name
	}
	return id
}

func sameEndpoint(a, b *discoveryv1.Endpoint) bool {
	return slices.Equal(a.Addresses, b.Addresses) && ptr.Equal(a.Conditions.Ready, b.Conditions.Ready) &&
		ptr.Equal(a.Conditions.Serving, b.Conditions.Serving) && ptr.Equal(a.Conditions.Terminating, b.Conditions.Terminating) &&
		ptr.Equal(a.Hostname, b.Hostname) && ptr.Equal(a.NodeName, b.NodeName) && ptr.Equal(a.Zone, b.Zone) && ptr.Equal(a.TargetRef, b.TargetRef) &&
		slices.Equal(ptr.Deref(a.Hints, discoveryv1.EndpointHints{}).ForZones, ptr.Deref(b.Hints, discoveryv1.EndpointHints{}).ForZones) &&
		slices.Equal(ptr.Deref(a.Hints, discoveryv1.EndpointHints{}).ForNodes, ptr.Deref(b.Hints, discoveryv1.EndpointHints{}).ForNodes)
}

// sameAnnotations accepts further annotations, and any trigger time: that alone is no reason to write.
func sameAnnotations(existing, wanted map[string]string) bool {
	for key, value := range wanted {
		if key != corev1.EndpointsLastChangeTriggerTime && existing[key] != value {
			return false
		}
	}
	return true
}

func portsOf(slice *discoveryv1.EndpointSlice) []corev1.EndpointPort {
	var ports []corev1.EndpointPort
	for _, port := range slice.Ports {
		ports = append(ports, corev1.EndpointPort{
			Name: ptr.Deref(port.Name, ""), Port: ptr.Deref(port.Port, 0), Protocol: ptr.Deref(port.Protocol, ""), AppProtocol: port.AppProtocol,
		})
	}
	return ports
}

func newSlice(wanted Wanted, group *Group, b *bin) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: wanted.Owner.GetNamespace(), GenerateName: wanted.Owner.GetName() + "-",
			OwnerReferences: []metav1.OwnerReference{wanted.Owner.Reference()},
		},
		AddressType: discoveryv1.AddressType(group.Family), Endpoints: b.endpoints,
	}
	if b.existing != nil {
		slice.ObjectMeta = b.existing.ObjectMeta
	}
	slice.Labels, slice.Annotations = wanted.Labels, labels.Merge(slice.Annotations, wanted.Annotations)
	for _, port := range group.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol, AppProtocol: port.AppProtocol})
	}
	return slice
}
