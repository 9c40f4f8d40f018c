package agent

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/pinnace-k8s/pinnace/internal/agent/eviction"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
)

// claim is the room that a pod takes on its node.
type claim struct {
	amounts map[corev1.ResourceName]int64 // CPU in millicores
	ports   []corev1.ContainerPort
}

func claimOf(pod *corev1.Pod) claim {
	c := claim{amounts: map[corev1.ResourceName]int64{corev1.ResourcePods: 1}}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		c.amounts[name] = amountOf(name, quantity)
	}
	for _, m := range lifecycle.Members(pod) {
		for _, port := range m.Ports {
			if port.HostPort != 0 && m.Role != lifecycle.Init {
				c.ports = append(c.ports, port)
			}
		}
	}
	return c
}

func amountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// admit claims room for a pod, or says why the node refuses it. A pod that was admitted before stays so.
func (n *node) admit(pod *corev1.Pod, node *corev1.Node) *lifecycle.Event {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, admitted := n.claims[pod.UID]; admitted {
		return nil
	}
	if message := eviction.Refusal(pod, n.warden.pressures()); message != "" {
		return refuse(lifecycle.ReasonEvicted, "%s", message)
	}
	wanted := claimOf(pod)
	if refusal := shortage(wanted, node, n.claims, pod.UID); refusal != nil {
		return refusal
	}
	if refusal := mismatch(pod, wanted, node, n.claims); refusal != nil {
		return refusal
	}
	n.claims[pod.UID] = wanted
	return nil
}

const refusalPause, refusalBurst = 200 * time.Millisecond, 30

// turnToRefuse spaces out refusals after the first few. A controller replaces a refused pod at once, and the two would
// otherwise keep a processor busy and fill the store. In Kubernetes their clients' rate limits do this.
func (n *node) turnToRefuse(now time.Time) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.refusalsPaidAt.Before(now) {
		n.refusalsPaidAt = now
	}
	n.refusalsPaidAt = n.refusalsPaidAt.Add(refusalPause)
	return n.refusalsPaidAt.Add(-refusalBurst * refusalPause)
}

// releaseClaim needs the lock.
func (n *node) releaseClaim(uid types.UID) {
	delete(n.claims, uid)
	n.wakeDeferred()
}

// shortage names a resource of which the other pods leave too little.
func shortage(wanted claim, node *corev1.Node, claims map[types.UID]claim, self types.UID) *lifecycle.Event {
	for _, name := range slices.Sorted(maps.Keys(wanted.amounts)) {
		var used int64
		for uid, other := range claims {
			if uid != self {
				used += other.amounts[name]
			}
		}
		requested, capacity := wanted.amounts[name], amountOf(name, node.Status.Allocatable[name])
		if requested > 0 && requested > capacity-used {
			return refuse("OutOf"+string(name), "Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d", name, requested, used, capacity)
		}
	}
	return nil
}

// mismatch repeats the scheduler's other checks, for pods that named their node themselves.
func mismatch(pod *corev1.Pod, wanted claim, node *corev1.Node, claims map[types.UID]claim) *lifecycle.Event {
	if os := pod.Spec.OS; os != nil && string(os.Name) != node.Status.NodeInfo.OperatingSystem {
		return refuse("PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS")
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches {
		return refuse("NodeAffinity", "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector")
	}
	for _, other := range claims {
		for _, taken := range other.ports {
			if slices.ContainsFunc(wanted.ports, func(port corev1.ContainerPort) bool { return collide(port, taken) }) {
				return refuse("NodePorts", "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports")
			}
		}
	}
	for _, taint := range node.Spec.Taints {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, false) }
		if taint.Effect == corev1.TaintEffectNoExecute && !slices.ContainsFunc(pod.Spec.Tolerations, tolerates) {
			return refuse("TaintToleration", "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate")
		}
	}
	return nil
}

func collide(a, b corev1.ContainerPort) bool {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP))
}

func refuse(reason, format string, args ...any) *lifecycle.Event {
	return new(warning(reason, format, args...))
}
