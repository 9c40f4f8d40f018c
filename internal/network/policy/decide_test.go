package policy

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/network"
)

type connection struct {
	from, to netip.Addr
	protocol corev1.Protocol
	port     int32
}

// passes reads a filter as the kernel does.
func passes(f network.Filter, c connection) bool {
	side := func(pods map[netip.Addr][]network.Permit, pod, peer netip.Addr) bool {
		permits, isolated := pods[pod]
		return !isolated || slices.ContainsFunc(permits, func(p network.Permit) bool {
			return (p.Group == "" || slices.ContainsFunc(f.Groups[p.Group], func(r network.Range) bool { return r.Contains(peer) })) &&
				(p.Protocol == "" || p.Protocol == string(c.protocol) && int32(p.FirstPort) <= c.port && c.port <= int32(p.LastPort))
		})
	}
	return side(f.Egress, c.from, c.to) && side(f.Ingress, c.to, c.from)
}

// allows judges one connection straight from the policies, and shares no code with decide.
func (w world) allows(c connection) bool {
	return w.sideAllows(networkingv1.PolicyTypeEgress, c.from, c.to, c) && w.sideAllows(networkingv1.PolicyTypeIngress, c.to, c.from, c)
}

func (w world) at(address netip.Addr) *member {
	for i := range w.members {
		if w.members[i].address == address {
			return &w.members[i]
		}
	}
	return nil
}

func (w world) sideAllows(side networkingv1.PolicyType, own, other netip.Addr, c connection) bool {
	pod, isolated := w.at(own), false
	if pod == nil || !pod.local {
		return true
	}
	for _, policy := range w.policies {
		if policy.Namespace != pod.Namespace || !has(&policy.Spec.PodSelector, pod.Labels) || !slices.Contains(policy.Spec.PolicyTypes, side) {
			continue
		}
		isolated = true
		rules := policy.Spec.Egress
		if side == networkingv1.PolicyTypeIngress {
			rules = nil
			for _, rule := range policy.Spec.Ingress {
				rules = append(rules, networkingv1.NetworkPolicyEgressRule{To: rule.From, Ports: rule.Ports})
			}
		}
		for _, rule := range rules {
			if noneOrAny(rule.To, func(p networkingv1.NetworkPolicyPeer) bool { return w.isPeer(policy.Namespace, p, other) }) &&
				noneOrAny(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return w.isPort(p, c) }) {
				return true
			}
		}
	}
	return !isolated
}

func noneOrAny[T any](list []T, holds func(T) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, holds)
}

func has(selector *metav1.LabelSelector, set map[string]string) bool {
	if selector == nil {
		return true
	}
	for key, value := range selector.MatchLabels {
		if set[key] != value {
			return false
		}
	}
	return !slices.ContainsFunc(selector.MatchExpressions, func(notIn metav1.LabelSelectorRequirement) bool {
		return slices.Contains(notIn.Values, set[notIn.Key])
	})
}

func (w world) isPeer(namespace string, peer networkingv1.NetworkPolicyPeer, address netip.Addr) bool {
	if block := peer.IPBlock; block != nil {
		holds := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(address) }
		return holds(block.CIDR) && !slices.ContainsFunc(block.Except, holds)
	}
	pod := w.at(address)
	if pod == nil || peer.NamespaceSelector == nil && pod.Namespace != namespace {
		return false
	}
	return has(peer.NamespaceSelector, w.namespaces[pod.Namespace]) && has(peer.PodSelector, pod.Labels)
}

func (w world) isPort(port networkingv1.NetworkPolicyPort, c connection) bool {
	switch server := w.at(c.to); {
	case *port.Protocol != c.protocol:
		return false
	case port.Port == nil:
		return true
	case port.EndPort != nil:
		return port.Port.IntVal <= c.port && c.port <= *port.EndPort
	case port.Port.Type == intstr.Int:
		return port.Port.IntVal == c.port
	case server == nil:
		return false
	default:
		declared := server.Spec.Containers[0].Ports
		if init := server.Spec.InitContainers[0]; init.RestartPolicy != nil {
			declared = slices.Concat(declared, init.Ports)
		}
		return slices.Contains(declared, corev1.ContainerPort{Name: port.Port.StrVal, Protocol: c.protocol, ContainerPort: c.port})
	}
}

// dice draws from so few values that policies, pods and connections often meet.
type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func upTo[T any](d dice, most int, draw func() T) (list []T) {
	for range d.IntN(most + 1) {
		list = append(list, draw())
	}
	return list
}

func (d dice) namespace() string { return pick(d, "a", "b") }
func (d dice) number() int32     { return 80 + d.Int32N(4) }
func (d dice) name() string      { return pick(d, "http", "metrics") }

func (d dice) protocol() corev1.Protocol {
	return pick(d, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
}

func (d dice) labels() map[string]string {
	return pick(d, nil, map[string]string{"tier": "web"}, map[string]string{"tier": "db"})
}

func (d dice) address() netip.Addr {
	inside := netip.AddrFrom4([4]byte{10, 0, 0, byte(d.IntN(10))})
	return pick(d, inside, inside, inside, inside, inside, netip.IPv4Unspecified(), netip.MustParseAddr("255.255.255.255"))
}

func (d dice) selector() *metav1.LabelSelector {
	notWeb := metav1.LabelSelectorRequirement{Key: "tier", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"web"}}
	return &metav1.LabelSelector{MatchLabels: d.labels(), MatchExpressions: pick(d, nil, nil, []metav1.LabelSelectorRequirement{notWeb})}
}

func (d dice) peer() networkingv1.NetworkPolicyPeer {
	cidr := func() string { return netip.PrefixFrom(d.address(), 29+d.IntN(4)).String() }
	return pick(d,
		networkingv1.NetworkPolicyPeer{PodSelector: d.selector()},
		networkingv1.NetworkPolicyPeer{NamespaceSelector: d.selector()},
		networkingv1.NetworkPolicyPeer{NamespaceSelector: d.selector(), PodSelector: d.selector()},
		networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: pick(d, cidr(), cidr(), "0.0.0.0/0", "::/0"), Except: upTo(d, 3, cidr)}},
	)
}

func (d dice) port() networkingv1.NetworkPolicyPort {
	protocol, number := ptr.To(d.protocol()), d.number()
	return pick(d,
		networkingv1.NetworkPolicyPort{Protocol: protocol},
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: ptr.To(intstr.FromInt32(number))},
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: ptr.To(intstr.FromInt32(number)), EndPort: ptr.To(number + d.Int32N(3))},
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: ptr.To(intstr.FromString(d.name()))},
	)
}

func (d dice) policy() *networkingv1.NetworkPolicy {
	both := []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}
	return &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: d.namespace()}, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *d.selector(), PolicyTypes: pick(d, both, both[:1], both[1:]),
		Ingress: upTo(d, 2, func() networkingv1.NetworkPolicyIngressRule {
			return networkingv1.NetworkPolicyIngressRule{From: upTo(d, 3, d.peer), Ports: upTo(d, 2, d.port)}
		}),
		Egress: upTo(d, 2, func() networkingv1.NetworkPolicyEgressRule {
			return networkingv1.NetworkPolicyEgressRule{To: upTo(d, 3, d.peer), Ports: upTo(d, 2, d.port)}
		}),
	}}
}

func (d dice) world() world {
	w := world{policies: upTo(d, 5, d.policy), namespaces: map[string]map[string]string{"a": d.labels(), "b": d.labels()}}
	declare := func() corev1.ContainerPort {
		return corev1.ContainerPort{Name: d.name(), Protocol: d.protocol(), ContainerPort: d.number()}
	}
	for i := range 8 {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.namespace(), Labels: d.labels()}, Spec: corev1.PodSpec{
			Containers:     []corev1.Container{{Ports: upTo(d, 3, declare)}},
			InitContainers: []corev1.Container{{Ports: upTo(d, 2, declare), RestartPolicy: pick(d, nil, ptr.To(corev1.ContainerRestartPolicyAlways))}},
		}}
		w.members = append(w.members, member{Pod: pod, address: netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}), local: d.IntN(4) > 0})
	}
	return w
}

func TestTheFilterAgreesWithThePolicies(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(1000) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		w := d.world()
		filter := decide(w)
		for range 300 {
			c := connection{d.address(), d.address(), d.protocol(), d.number()}
			want := w.allows(c)
			if verdicts[want]++; passes(filter, c) != want {
				t.Fatalf("seed %d: the policies say %v to %+v, unlike the filter %v", seed, want, c, filter)
			}
		}
		for _, ranges := range filter.Groups {
			for i := 1; i < len(ranges); i++ {
				if !ranges[i-1].Last.Less(ranges[i].First) {
					t.Fatalf("seed %d: the kernel refuses ranges that overlap: %v", seed, ranges)
				}
			}
		}
		if slices.Reverse(w.members); !reflect.DeepEqual(decide(w), filter) {
			t.Fatalf("seed %d: the order of pods changes the filter", seed)
		}
	}
	if min(verdicts[true], verdicts[false]) < 30_000 {
		t.Errorf("the cases are too one-sided to show much: %v", verdicts)
	}
}

func TestBlocksMayHaveLeadingZeros(t *testing.T) {
	got := fmt.Sprint(blockRanges(&networkingv1.IPBlock{CIDR: "010.0.0.9/24", Except: []string{"10.0.0.016/28"}}))
	if want := "[{10.0.0.0 10.0.0.15} {10.0.0.32 10.0.0.255}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhoHasAnAddress(t *testing.T) {
	pod := func(name, node, ip string, phase corev1.PodPhase) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node},
			Status: corev1.PodStatus{Phase: phase, PodIPs: []corev1.PodIP{{IP: "fd00::1"}, {IP: ip}}},
		}
	}
	deleted, onHost := pod("deleted", "here", "10.0.0.1", corev1.PodRunning), pod("on host", "there", "10.0.1.1", corev1.PodRunning)
	deleted.UID, onHost.Spec.HostNetwork = "deleted", true
	e := Enforcer{Config: Config{Node: "here"}, residents: map[netip.Addr]*corev1.Pod{netip.MustParseAddr("10.0.0.2"): deleted}}
	var got []string
	for _, m := range e.members([]*corev1.Pod{
		onHost, pod("far", "there", "10.0.1.2", corev1.PodPending), pod("ended", "there", "10.0.1.3", corev1.PodSucceeded),
		pod("from before a reboot", "here", "10.0.0.3", corev1.PodRunning), pod("mistaken", "there", "10.0.0.2", corev1.PodRunning),
	}) {
		got = append(got, fmt.Sprint(m.Name, " ", m.address, " ", m.local))
	}
	if want := []string{"far 10.0.1.2 false", "deleted 10.0.0.2 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
