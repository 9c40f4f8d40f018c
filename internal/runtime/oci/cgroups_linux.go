package oci

import (
	"maps"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

// homesFile lists the groups in which the node has made its subtree. There can be several, since each start of
// Pinnace may be in another cgroup.
const homesFile = "cgroups.json"

// cgroupHome makes the node's subtree on first use, and returns the group that holds it.
func (n *node) cgroupHome() (cgroup.Group, error) {
	n.homeMu.Lock()
	defer n.homeMu.Unlock()
	if n.home != nil {
		return *n.home, nil
	}
	home, err := cgroup.Home(n.name)
	if err != nil {
		return home, err
	}
	homes := n.recordedHomes()
	if !slices.ContainsFunc(homes, func(other cgroup.Group) bool { return maps.Equal(other.Dirs, home.Dirs) }) {
		if err := monitor.WriteRecord(n.path(homesFile), append(homes, home)); err != nil {
			return home, err
		}
	}
	if err := n.createTiers(home); err != nil {
		return home, err
	}
	n.home = &home
	return home, nil
}

func (n *node) recordedHomes() (homes []cgroup.Group) {
	_ = monitor.ReadRecord(n.path(homesFile), &homes) // Only a power cut damages it, and that removes the groups too.
	return homes
}
