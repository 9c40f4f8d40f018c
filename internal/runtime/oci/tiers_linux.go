package oci

import (
	"errors"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
)

// tierCgroup goes through the node's name, so that a copy of the data folder never claims the original's pods.
func (n *node) tierCgroup(home cgroup.Group, tier string) cgroup.Group {
	return home.Child(n.name).Child(tier)
}

func (n *node) podCgroup(home cgroup.Group, tier, sandboxID string) cgroup.Group {
	return n.tierCgroup(home, tier).Child(sandboxID)
}

// createTiers needs homeMu.
func (n *node) createTiers(home cgroup.Group) error {
	if err := home.Child(n.name).Create(); err != nil {
		return err
	}
	return errors.Join(
		n.limit(home.Child(n.name), n.podsLimit),
		n.createCgroup(n.tierCgroup(home, cgroup.BestEffortTier), runtime.Resources{}),
		n.tierCgroup(home, cgroup.BurstableTier).Create(),
	)
}

func (n *node) LimitPods(resources runtime.Resources) (failure error) {
	n.homeMu.Lock()
	defer n.homeMu.Unlock()
	n.podsLimit = resources
	for _, home := range n.recordedHomes() {
		if pods := home.Child(n.name); pods.Has(runtime.ControllerMemory) {
			failure = errors.Join(failure, n.limit(pods, resources))
		}
	}
	return failure
}

// reweighTier follows a change of a Burstable pod: its tier weighs as much as its pods together.
func (n *node) reweighTier(changed *sandbox) {
	if changed.record.Tier != cgroup.BurstableTier {
		return
	}
	n.homeMu.Lock()
	defer n.homeMu.Unlock()
	var total runtime.Resources
	n.mu.Lock()
	for _, s := range n.sandboxes {
		if s.record.Ready && s.record.Tier == cgroup.BurstableTier {
			total.CPURequestMillis += s.record.CPURequestMillis
		}
	}
	n.mu.Unlock()
	if err := n.limit(n.tierCgroup(changed.record.CgroupHome, cgroup.BurstableTier), total); err != nil {
		n.warn("Setting the CPU share of Burstable pods failed: %v", err)
	}
}

func (n *node) createCgroup(group cgroup.Group, resources runtime.Resources) error {
	if err := group.Create(); err != nil {
		return err
	}
	return n.limit(group, resources)
}

func (n *node) limit(group cgroup.Group, resources runtime.Resources) error {
	return group.Limit(n.unenforced.Strip(resources))
}
