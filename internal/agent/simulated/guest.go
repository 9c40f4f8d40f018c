package simulated

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/runtime/sim"
)

// Guest is a node that comes and goes while its cluster runs.
type Guest struct {
	Shape
	Name, ProviderID string
	// Version is the Kubernetes version of its agent, such as v1.32.3. Empty means the cluster's.
	Version string
	Taints  []corev1.Taint
}

// Machine returns the guest's machine, which has the first address of its pods' subnet.
func (g Guest) Machine(subnet netip.Prefix, c client.Interface, queues *queue.Group, clock clock.PassiveClock) (agent.Machine, error) {
	machines, err := Machines(1, g.Shape, c, queues, clock)
	if err != nil {
		return nil, err
	}
	m := machines[0].(*machine)
	m.runtime = sim.New(queues, clock, subnet)
	m.description.Name, m.description.IP, m.description.PodCIDR = g.Name, subnet.Addr().Next().String(), subnet.String()
	return m, nil
}
