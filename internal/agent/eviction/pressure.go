// Package eviction decides when a node is short of something, and which pods must go. It does no I/O and reads no clock.
package eviction

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

// The resources that a node can be low on, beside memory and ephemeral storage.
const (
	Inodes corev1.ResourceName = "inodes"
	PIDs   corev1.ResourceName = "pids"
)

// A Shortage is a threshold that has been passed for long enough.
type Shortage struct {
	nodeconfig.Threshold
	Resource        corev1.ResourceName
	available, mark int64
	// nodeFS and imageFS say which of a pod's files are on the file system that is short.
	nodeFS, imageFS bool
}

// OnDisk reports whether removing files can help.
func (s Shortage) OnDisk() bool { return s.nodeFS || s.imageFS }

// OnImageFS reports whether removing images can help.
func (s Shortage) OnImageFS() bool { return s.imageFS }

func (s Shortage) condition() corev1.NodeConditionType {
	switch s.Resource {
	case corev1.ResourceMemory:
		return corev1.NodeMemoryPressure
	case PIDs:
		return corev1.NodePIDPressure
	}
	return corev1.NodeDiskPressure
}

// A Watcher follows one node's signals.
type Watcher struct {
	thresholds []nodeconfig.Threshold
	transition time.Duration

	passedAt  map[nodeconfig.Threshold]time.Time
	acting    map[nodeconfig.Threshold]bool // until the minimum is reclaimed
	pressedAt map[corev1.NodeConditionType]time.Time
}

// NewWatcher returns a watcher that has seen no pressure.
func NewWatcher(settings *nodeconfig.Settings) *Watcher {
	return &Watcher{
		thresholds: settings.Thresholds(), transition: settings.EvictionPressureTransitionPeriod.Duration,
		passedAt: map[nodeconfig.Threshold]time.Time{}, acting: map[nodeconfig.Threshold]bool{}, pressedAt: map[corev1.NodeConditionType]time.Time{},
	}
}

// NeedsPods reports whether Observe looks at the pods of a sample.
func (w *Watcher) NeedsPods() bool {
	return slices.ContainsFunc(w.thresholds, func(t nodeconfig.Threshold) bool { return t.Signal == nodeconfig.AllocatableMemoryAvailable })
}

// Observe takes a sample, and the memory that the pods may use together before any threshold. It returns the shortages
// to act on, the most urgent first, and the node's pressure conditions that hold.
func (w *Watcher) Observe(sample *stats.Sample, podsMemory int64, now time.Time) (shortages []Shortage, pressures []corev1.NodeConditionType) {
	for _, t := range w.thresholds {
		s, capacity := observe(t, sample, podsMemory)
		s.mark = t.Below.Of(capacity)
		goal := s.mark
		if w.acting[t] {
			goal += t.Reclaim.Of(capacity)
		}
		if capacity == 0 || s.available >= goal {
			delete(w.passedAt, t)
			delete(w.acting, t)
			continue
		}
		if w.passedAt[t].IsZero() {
			w.passedAt[t] = now
		}
		w.pressedAt[s.condition()] = now
		if w.acting[t] = now.Sub(w.passedAt[t]) >= t.Grace; w.acting[t] {
			shortages = append(shortages, s)
		}
	}
	for condition, at := range w.pressedAt {
		if at.Equal(now) || now.Sub(at) < w.transition {
			pressures = append(pressures, condition)
		}
	}
	slices.Sort(pressures)
	return shortages, pressures
}

// observe reads a threshold's signal. The capacity is zero if there is no reading.
func observe(t nodeconfig.Threshold, sample *stats.Sample, podsMemory int64) (s Shortage, capacity int64) {
	s.Threshold = t
	node := sample.Node
	used := func(name corev1.ResourceName, amount, of uint64) (Shortage, int64) {
		s.Resource, s.available = name, int64(of-min(amount, of))
		return s, int64(of)
	}
	var space *disk.Space
	switch t.Signal {
	case nodeconfig.MemoryAvailable:
		return used(corev1.ResourceMemory, node.WorkingSetBytes, node.MemoryCapacity)
	case nodeconfig.AllocatableMemoryAvailable:
		return used(corev1.ResourceMemory, sample.PodsTotal().WorkingSetBytes, uint64(podsMemory))
	case nodeconfig.PIDAvailable:
		return used(PIDs, node.Tasks, node.MaxTasks)
	case nodeconfig.NodeFSAvailable, nodeconfig.NodeFSInodesFree:
		space = node.NodeFS
	default:
		space = node.ImageFS
	}
	if space == nil {
		return s, 0
	}
	holds := func(other *disk.Space) bool { return other != nil && other.Device == space.Device }
	s.nodeFS, s.imageFS = holds(node.NodeFS), holds(node.ImageFS)
	switch t.Signal {
	case nodeconfig.NodeFSInodesFree, nodeconfig.ImageFSInodesFree, nodeconfig.ContainerFSInodesFree:
		return used(Inodes, space.Used().Inodes, space.Inodes)
	}
	return used(corev1.ResourceEphemeralStorage, space.CapacityBytes-space.AvailableBytes, space.CapacityBytes)
}
