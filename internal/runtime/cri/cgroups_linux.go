package cri

import (
	"cmp"
	"fmt"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
)

// podCgroup is below the node's group, which is at the top of the hierarchy because containerd takes only absolute
// paths. Where systemd makes the groups, all pods share one slice, and the result has nothing but that name.
func (n *node) podCgroup(config runtime.SandboxConfig) cgroup.Group {
	if n.setup.systemd {
		return cgroup.Group{Path: n.name + ".slice"}
	}
	return n.cgroup().Child(cgroup.TierOf(config.QOSClass)).Child(fmt.Sprint("pod", config.UID, "-", config.Attempt))
}

func (n *node) cgroup() cgroup.Group { return n.cgroupRoot.Child(n.name) }

func (n *node) containerCgroup(c *container) cgroup.Group {
	if n.setup.systemd {
		return n.cgroupRoot.Child(c.sandbox.cgroup.Path).Child("cri-containerd-" + c.id + ".scope")
	}
	return c.sandbox.cgroup.Child(c.id)
}

// createCgroup makes a pod's group, and for the first pod those above it.
func (n *node) createCgroup(s *sandbox) error {
	if s.cgroup.IsNone() {
		return nil
	}
	n.tiersMu.Lock()
	defer n.tiersMu.Unlock()
	if !n.tiersMade {
		pods, bestEffort := n.cgroup(), n.cgroup().Child(cgroup.BestEffortTier)
		err := cmp.Or(pods.Create(), pods.Limit(n.podsLimit), bestEffort.Create(), bestEffort.Limit(runtime.Resources{}), pods.Child(cgroup.BurstableTier).Create())
		if err != nil {
			return err
		}
		n.tiersMade = true
	}
	return s.cgroup.Create()
}

// limitPod also weighs the Burstable tier anew, as much as its pods together.
func (n *node) limitPod(s *sandbox, resources runtime.Resources) error {
	if s.cgroup.IsNone() {
		return nil
	}
	if err := s.cgroup.Limit(resources); err != nil {
		return err
	}
	return n.reweigh(s, resources.CPURequestMillis)
}

func (n *node) reweigh(s *sandbox, cpuRequestMillis int64) error {
	if s.cgroup.IsNone() || cgroup.TierOf(s.config.QOSClass) != cgroup.BurstableTier {
		return nil
	}
	n.tiersMu.Lock()
	defer n.tiersMu.Unlock()
	if n.burstable[s] = cpuRequestMillis; cpuRequestMillis == 0 {
		delete(n.burstable, s)
	}
	tier := n.cgroup().Child(cgroup.BurstableTier)
	if !tier.Has(runtime.ControllerCPU) { // It went in a reboot.
		return nil
	}
	var total runtime.Resources
	for _, request := range n.burstable {
		total.CPURequestMillis += request
	}
	return tier.Limit(total)
}

func (n *node) removeCgroup(s *sandbox) error { return cmp.Or(s.cgroup.Remove(), n.reweigh(s, 0)) }

func (n *node) LimitPods(resources runtime.Resources) error {
	n.tiersMu.Lock()
	defer n.tiersMu.Unlock()
	if n.podsLimit = resources; !n.cgroup().Has(runtime.ControllerMemory) {
		return nil
	}
	return n.cgroup().Limit(resources)
}

func (n *node) Unenforced() runtime.Unenforced {
	if !n.setup.systemd {
		return runtime.Unenforced{}
	}
	return runtime.Unenforced{Controllers: []string{runtime.ControllerPIDs}, Cure: "set SystemdCgroup = false in containerd's configuration"}
}
