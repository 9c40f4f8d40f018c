package nodelifecycle

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/node/topology"
)

const (
	excludeLabel = "node.kubernetes.io/exclude-disruption"
	largeZone    = 50
)

// evictionPolicy says whether a node that is not ready gets the taint that evicts its pods. When many nodes fail at
// once the fault is more likely in the control plane or the network, and the pods would have nowhere to go.
type evictionPolicy int

const (
	evict    evictionPolicy = iota
	holdBack                // most of a small zone is down: taint no further node
	callOff                 // every node is down: remove the taints
)

// zones counts nodes by zone.
type zones map[string]zone

type zone struct{ ready, notReady int }

// update counts a change to a node, and reports whether it may alter the policy for others.
func (z zones) update(old, node *corev1.Node) bool {
	if old != nil && node != nil && readiness(old) == readiness(node) && maps.Equal(old.Labels, node.Labels) {
		return false
	}
	z.count(old, -1)
	z.count(node, +1)
	return true
}

func (z zones) count(node *corev1.Node, change int) {
	if node == nil || metav1.HasLabel(node.ObjectMeta, excludeLabel) {
		return
	}
	key := topology.GetZoneKey(node)
	counts := z[key]
	if readiness(node) == corev1.ConditionTrue {
		counts.ready += change
	} else {
		counts.notReady += change
	}
	z[key] = counts
	if counts == (zone{}) {
		delete(z, key)
	}
}

func (z zones) policyFor(node *corev1.Node) evictionPolicy {
	ready := 0
	for _, counts := range z {
		ready += counts.ready
	}
	own := z[topology.GetZoneKey(node)]
	size := own.ready + own.notReady
	switch {
	case ready == 0 && len(z) > 0:
		return callOff
	case own.ready > 0 && own.notReady > 2 && own.notReady*100 >= size*55 && size <= largeZone:
		return holdBack
	}
	return evict
}
