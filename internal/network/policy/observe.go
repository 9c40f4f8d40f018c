package policy

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// observe reads the world, which is empty without policies. The caller holds mu.
func (e *Enforcer) observe(ctx context.Context) (w world, err error) {
	if w.policies, err = client.NetworkPolicies.On(e.Client).List(ctx, ""); err != nil {
		return w, err
	}
	// This comes before the other reads, so that a change is either read here or wakes the queue.
	if e.needed.Store(len(w.policies) > 0); len(w.policies) == 0 {
		return w, nil
	}
	namespaces, err := client.Namespaces.On(e.Client).List(ctx, "")
	if err != nil {
		return w, err
	}
	w.namespaces = make(map[string]map[string]string, len(namespaces))
	for _, namespace := range namespaces {
		w.namespaces[namespace.Name] = namespace.Labels
	}
	pods, err := client.Pods.On(e.Client).List(ctx, "")
	w.members = e.members(pods)
	return w, err
}

// members takes the addresses of other nodes' pods from the API.
func (e *Enforcer) members(pods []*corev1.Pod) (members []member) {
	bound := map[types.UID]*corev1.Pod{}
	for _, pod := range pods {
		if pod.Spec.NodeName == e.Node {
			bound[pod.UID] = pod
		} else if address := addressOf(pod); address.IsValid() && e.residents[address] == nil {
			members = append(members, member{Pod: pod, address: address})
		}
	}
	for address, seen := range e.residents {
		if pod := bound[seen.UID]; pod != nil {
			e.residents[address] = pod
		}
		members = append(members, member{Pod: e.residents[address], address: address, local: true})
	}
	if e.DNS.IsValid() {
		members = append(members, member{Pod: nameServer(), address: e.DNS})
	}
	return members
}

// addressOf is zero for a pod that has no address of its own. That of an ended pod may be another's by now.
func addressOf(pod *corev1.Pod) netip.Addr {
	if pod.Spec.HostNetwork || podlife.Finished(pod) {
		return netip.Addr{}
	}
	var ips []string
	for _, entry := range pod.Status.PodIPs {
		ips = append(ips, entry.IP)
	}
	address, _ := firstIPv4(ips)
	return address
}

func firstIPv4(ips []string) (netip.Addr, bool) {
	for _, ip := range ips {
		if address, _ := netip.ParseAddr(ip); address.Is4() {
			return address, true
		}
	}
	return netip.Addr{}, false
}

// nameServer stands for the built-in name server, in the shape that policies written for other clusters select.
func nameServer() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Labels: map[string]string{"k8s-app": "kube-dns"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{
			{Name: "dns", Protocol: corev1.ProtocolUDP, ContainerPort: 53},
			{Name: "dns-tcp", Protocol: corev1.ProtocolTCP, ContainerPort: 53},
		}}}},
	}
}
