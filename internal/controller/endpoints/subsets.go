package endpoints

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/backends"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

const capacity = 1000

// endpointsFor returns what a Service's Endpoints should be. existing may be nil.
func endpointsFor(service *corev1.Service, pods []*corev1.Pod, existing *corev1.Endpoints) *corev1.Endpoints {
	wanted := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name}}
	if existing != nil {
		wanted.ObjectMeta = existing.ObjectMeta
	}
	wanted.Labels = backends.Labels(service)
	wanted.Annotations = controller.With(wanted.Annotations, corev1.EndpointsLastChangeTriggerTime, backends.TriggerTime(service, pods))
	wanted.Subsets = subsetsFor(service, pods)
	delete(wanted.Annotations, corev1.EndpointsOverCapacity)
	if truncate(wanted.Subsets) {
		wanted.Annotations[corev1.EndpointsOverCapacity] = "truncated"
		wanted.Subsets = slices.DeleteFunc(wanted.Subsets, func(s corev1.EndpointSubset) bool { return len(s.Addresses)+len(s.NotReadyAddresses) == 0 })
	}
	return wanted
}

func upToDate(existing, wanted *corev1.Endpoints) bool {
	return maps.Equal(existing.Labels, wanted.Labels) && equality.Semantic.DeepEqual(existing.Subsets, wanted.Subsets) &&
		existing.Annotations[corev1.EndpointsOverCapacity] == wanted.Annotations[corev1.EndpointsOverCapacity]
}

// subsetsFor groups the pods by the ports that they serve.
func subsetsFor(service *corev1.Service, pods []*corev1.Pod) []corev1.EndpointSubset {
	family := corev1.IPv4Protocol
	if len(service.Spec.IPFamilies) > 0 {
		family = service.Spec.IPFamilies[0]
	}
	byPorts := map[string]corev1.EndpointSubset{}
	for _, pod := range pods {
		ip, ports := backends.IP(pod, family), backends.Ports(service, pod)
		if ip == "" || len(ports) == 0 && len(service.Spec.Ports) > 0 || pod.DeletionTimestamp != nil && !service.Spec.PublishNotReadyAddresses {
			continue
		}
		address := corev1.EndpointAddress{IP: ip, Hostname: backends.Hostname(service, pod), TargetRef: backends.Reference(pod)}
		address.NodeName = controller.Optional(pod.Spec.NodeName)
		key := backends.PortsKey(ports)
		subset := byPorts[key]
		subset.Ports = ports
		if service.Spec.PublishNotReadyAddresses || podstate.Ready(pod) {
			subset.Addresses = append(subset.Addresses, address)
		} else {
			subset.NotReadyAddresses = append(subset.NotReadyAddresses, address)
		}
		byPorts[key] = subset
	}
	var subsets []corev1.EndpointSubset
	byIP := func(a, b corev1.EndpointAddress) int { return cmp.Compare(a.IP, b.IP) }
	for _, key := range slices.Sorted(maps.Keys(byPorts)) {
		subset := byPorts[key]
		slices.SortStableFunc(subset.Addresses, byIP)
		slices.SortStableFunc(subset.NotReadyAddresses, byIP)
		subsets = append(subsets, subset)
	}
	return subsets
}

// truncate cuts the subsets down to capacity, ready addresses last, and reports whether it had to.
func truncate(subsets []corev1.EndpointSubset) bool {
	var ready, notReady []*[]corev1.EndpointAddress
	for i := range subsets {
		ready, notReady = append(ready, &subsets[i].Addresses), append(notReady, &subsets[i].NotReadyAddresses)
	}
	room, cutReady := share(ready, capacity)
	_, cutNotReady := share(notReady, room)
	return cutReady || cutNotReady
}

// share fits lists into room, each in proportion to its length.
func share(lists []*[]corev1.EndpointAddress, room int) (left int, cut bool) {
	total := 0
	for _, list := range lists {
		total += len(*list)
	}
	if total <= room {
		return room - total, false
	}
	for _, list := range lists {
		if length := len(*list); length > 0 {
			keep := (length*room + total - 1) / total
			*list, room, total = (*list)[:keep], room-keep, total-length
		}
	}
	return 0, true
}
