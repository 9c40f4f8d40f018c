// Package simulated makes nodes that run the agent's whole pod lifecycle, but start no process and touch no disk.
package simulated

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	goruntime "runtime"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/sim"
)

const (
	// MaxNodes is how many /24 ranges 10.128.0.0/10 has.
	MaxNodes = 1 << 14
	// Label marks simulated nodes, with the value "true".
	Label = prefix + "simulated"
)

// Shape is what simulated nodes are like. The zero value is 32 CPUs, 128 GiB and 110 pods, in no zone.
type Shape struct {
	// Capacity overrides or adds to the default resources.
	Capacity corev1.ResourceList
	// Zones are dealt out to the nodes in turn.
	Zones  []string
	Labels map[string]string
	// GPUs are published as ResourceSlices.
	GPUs []GPUs
}

// Machines returns nodes named sim-0, sim-1 and so on.
func Machines(count int, shape Shape, c client.Interface, queues *queue.Group, clock clock.PassiveClock) ([]agent.Machine, error) {
	if count < 0 || count > MaxNodes {
		return nil, fmt.Errorf("cannot simulate %d nodes: choose from 0 to %d", count, MaxNodes)
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("32"), corev1.ResourceMemory: resource.MustParse("128Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"), corev1.ResourcePods: resource.MustParse("110"),
	}
	maps.Copy(capacity, shape.Capacity)
	machines := make([]agent.Machine, count)
	for i := range machines {
		subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 128 + byte(i>>8), byte(i), 0}), 24)
		labels := map[string]string{Label: "true"}
		if len(shape.Zones) > 0 {
			labels[corev1.LabelTopologyZone] = shape.Zones[i%len(shape.Zones)]
		}
		maps.Copy(labels, shape.Labels)
		machines[i] = &machine{client: c, runtime: sim.New(queues, clock, subnet), description: agent.Description{
			Name: nodeName(i), IP: subnet.Addr().Next().String(), PodCIDR: subnet.String(),
			Labels: labels, Capacity: capacity, Allocatable: capacity, Instant: true,
			Info: corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: goruntime.GOARCH, OSImage: "Simulated"},
		}}
	}
	return machines, nil
}

func nodeName(index int) string { return fmt.Sprint("sim-", index) }

type machine struct {
	node        agent.Facilities
	client      client.Interface
	runtime     *sim.Runtime
	description agent.Description
}

func (m *machine) Attend(_ context.Context, node agent.Facilities) error {
	m.node = node
	return nil
}

func (m *machine) Runtime() runtime.Runtime { return m.runtime }

func (m *machine) Describe(_ context.Context, node *corev1.Node) agent.Description {
	described := m.description
	if node == nil {
		return described
	}
	switch failure := node.Annotations[Failure]; failure {
	case "":
	case Unreachable:
		described.Silent = true
	case NotReady:
		described.NotReady = "simulated failure"
	default:
		described.NotReady = fmt.Sprintf("simulated failure: %s should be %q or %q, not %q", Failure, NotReady, Unreachable, failure)
	}
	return described
}

// Resume rebuilds the pods from their statuses, so that a restart of the server restarts no container.
func (m *machine) Resume(pods []*corev1.Pod) ([]types.UID, error) {
	for _, pod := range pods {
		if pod.Status.PodIP == "" || podlife.Finished(pod) {
			continue
		}
		var containers []runtime.Container
		for _, status := range lifecycle.Statuses(pod) {
			if latest, _ := lifecycle.Recall(status); latest != nil {
				containers = append(containers, *latest)
			}
		}
		m.runtime.Restore(runtime.SandboxMeta{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}, []string{pod.Status.PodIP}, containers)
	}
	return nil, nil
}

func (m *machine) Review(pod *corev1.Pod) ([]lifecycle.Event, *lifecycle.Event) {
	return mistakes(pod), nil
}

func (m *machine) Site(uid types.UID) agent.Site {
	return site{claimCheck: claimCheck{&m.node}, runtime: m.runtime, client: m.client, uid: string(uid)}
}
