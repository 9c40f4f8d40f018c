package policy

import (
	"maps"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/network"
)

// A member is a pod at an address of its own.
type member struct {
	*corev1.Pod
	address netip.Addr
	local   bool // it runs on this node
}

// A world is all that a node's filter depends on.
type world struct {
	policies   []*networkingv1.NetworkPolicy
	namespaces map[string]map[string]string // their labels
	members    []member
}

// A decision builds the filter for a world.
type decision struct {
	world
	filter network.Filter
}

// decide gives equal filters for equal worlds, whatever the order of their members.
func decide(w world) network.Filter {
	d := decision{w, network.Filter{Ingress: map[netip.Addr][]network.Permit{}, Egress: map[netip.Addr][]network.Permit{}}}
	for _, policy := range w.policies {
		subjects := w.subjects(policy)
		if len(subjects) == 0 {
			continue
		}
		if slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
			d.addIngress(policy, subjects)
		}
		if slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
			d.addEgress(policy, subjects)
		}
	}
	return d.filter
}

// subjects lists the pods of this node that a policy isolates.
func (w world) subjects(policy *networkingv1.NetworkPolicy) (found []member) {
	selects := matcher(&policy.Spec.PodSelector)
	for _, m := range w.members {
		if m.local && m.Namespace == policy.Namespace && selects(m.Labels) {
			found = append(found, m)
		}
	}
	return found
}

func (d *decision) addIngress(policy *networkingv1.NetworkPolicy, subjects []member) {
	isolate(d.filter.Ingress, subjects, nil)
	for _, rule := range policy.Spec.Ingress {
		group, _, someone := d.group(policy.Namespace, rule.From)
		if !someone {
			continue
		}
		isolate(d.filter.Ingress, subjects, numbered(group, rule.Ports))
		for _, port := range rule.Ports {
			for _, subject := range subjects {
				for _, number := range subject.portsNamed(port) {
					isolate(d.filter.Ingress, []member{subject}, []network.Permit{permit(group, port, number, number)})
				}
			}
		}
	}
}

func (d *decision) addEgress(policy *networkingv1.NetworkPolicy, subjects []member) {
	var permits []network.Permit
	for _, rule := range policy.Spec.Egress {
		group, includes, someone := d.group(policy.Namespace, rule.To)
		if !someone {
			continue
		}
		permits = append(permits, numbered(group, rule.Ports)...)
		for _, port := range rule.Ports {
			permits = append(permits, d.namedAtPeers(port, includes)...)
		}
	}
	isolate(d.filter.Egress, subjects, permits)
}

// namedAtPeers has a permit for each number that the port's name has among the peers.
func (d *decision) namedAtPeers(port networkingv1.NetworkPolicyPort, includes func(netip.Addr) bool) (permits []network.Permit) {
	servers := map[int32][]network.Range{}
	for _, m := range d.members {
		if numbers := m.portsNamed(port); len(numbers) > 0 && includes(m.address) {
			for _, number := range numbers {
				servers[number] = append(servers[number], network.Range{First: m.address, Last: m.address})
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(servers)) {
		permits = append(permits, permit(d.filter.AddGroup(servers[number]), port, number, number))
	}
	return permits
}

// group adds a rule's peers to the filter, if there is someone among them. A rule that lists none is for everyone.
func (d *decision) group(namespace string, peers []networkingv1.NetworkPolicyPeer) (name string, includes func(netip.Addr) bool, someone bool) {
	if len(peers) == 0 {
		return "", func(netip.Addr) bool { return true }, true
	}
	ranges := d.addresses(namespace, peers)
	if len(ranges) == 0 {
		return "", nil, false
	}
	name = d.filter.AddGroup(ranges)
	sorted := d.filter.Groups[name]
	return name, func(address netip.Addr) bool {
		i, _ := slices.BinarySearchFunc(sorted, address, func(r network.Range, a netip.Addr) int { return r.Last.Compare(a) })
		return i < len(sorted) && sorted[i].Contains(address)
	}, true
}

// isolate closes the pods to all but their permits, to which it adds these.
func isolate(pods map[netip.Addr][]network.Permit, subjects []member, permits []network.Permit) {
	for _, subject := range subjects {
		pods[subject.address] = append(pods[subject.address], permits...)
	}
}

// numbered returns the permits for all ports but those that go by name.
func numbered(group string, ports []networkingv1.NetworkPolicyPort) (permits []network.Permit) {
	if len(ports) == 0 {
		return []network.Permit{{Group: group}}
	}
	for _, port := range ports {
		if port.Port == nil {
			permits = append(permits, permit(group, port, 0, math.MaxUint16))
		} else if port.Port.Type == intstr.Int {
			permits = append(permits, permit(group, port, port.Port.IntVal, ptr.Deref(port.EndPort, port.Port.IntVal)))
		}
	}
	return permits
}

func permit(group string, port networkingv1.NetworkPolicyPort, first, last int32) network.Permit {
	return network.Permit{Group: group, Protocol: string(protocolOf(port)), FirstPort: uint16(first), LastPort: uint16(last)}
}

func protocolOf(port networkingv1.NetworkPolicyPort) corev1.Protocol {
	return ptr.Deref(port.Protocol, corev1.ProtocolTCP)
}

// portsNamed returns the numbers that the pod's containers and sidecars give to a port that goes by name.
func (m member) portsNamed(port networkingv1.NetworkPolicyPort) (numbers []int32) {
	if port.Port == nil || port.Port.Type != intstr.String {
		return nil
	}
	search := func(container *corev1.Container) {
		for _, declared := range container.Ports {
			if declared.Name == port.Port.StrVal && declared.Protocol == protocolOf(port) {
				numbers = append(numbers, declared.ContainerPort)
			}
		}
	}
	for i := range m.Spec.InitContainers {
		if sidecar := &m.Spec.InitContainers[i]; sidecar.RestartPolicy != nil {
			search(sidecar)
		}
	}
	for i := range m.Spec.Containers {
		search(&m.Spec.Containers[i])
	}
	return numbers
}
