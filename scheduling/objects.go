package scheduling

import corev1 "k8s.io/api/core/v1"

// Pod is a pod with its needs worked out.
type Pod struct {
	*corev1.Pod
	// Requests takes in init containers, sidecars, overhead, pod-level requests and a resize in progress.
	Requests Resources
	// Load is Requests as if a container that asks for no CPU asked for 100m, and for no memory, 200Mi. Scores use
	// it, so that such pods spread out too.
	Load Resources
}

// Priority is spec.priority, or 0 if that is unset.
func (p *Pod) Priority() int32 {
	if p.Spec.Priority == nil {
		return 0
	}
	return *p.Spec.Priority
}

// Node is a node with what has been placed on it.
type Node struct {
	*corev1.Node
	// Pods are the unfinished pods that are bound to the node, or about to be, in no fixed order.
	Pods        []*Pod
	Allocatable Resources
	Requested   Resources // the sum of the pods' Requests
	Load        Resources // the sum of the pods' Load
}

// Resources are amounts: CPU in thousandths of a core, and all else in its base unit.
type Resources struct {
	MilliCPU         int64
	Memory           int64
	EphemeralStorage int64
	Pods             int64
	Other            map[corev1.ResourceName]int64 // huge pages and extended resources
}

// Get returns the amount of any resource.
func (r *Resources) Get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.MilliCPU
	case corev1.ResourceMemory:
		return r.Memory
	case corev1.ResourceEphemeralStorage:
		return r.EphemeralStorage
	case corev1.ResourcePods:
		return r.Pods
	}
	return r.Other[name]
}
