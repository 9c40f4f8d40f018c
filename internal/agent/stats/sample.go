// Package stats holds what a node and its pods use at one moment, and puts it in the forms that a kubelet serves.
package stats

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

// Sample is one look at a node.
type Sample struct {
	Node Node
	Pods []Pod
	// Window is the time over which CPU rates were taken. It is zero where they are simulated.
	Window time.Duration
	// WithDisk says that files were measured.
	WithDisk bool
}

// Node is what the whole machine uses and has.
type Node struct {
	runtime.Usage
	Name     string
	BootedAt time.Time

	CPUs, MemoryCapacity, MaxTasks uint64
	// NodeFS holds volumes and logs, and ImageFS images and writable layers. Either is nil if it cannot be measured.
	NodeFS, ImageFS *disk.Space
	// ImageBytes adds up the sizes of the images.
	ImageBytes uint64
}

// Pod is what a pod with a ready sandbox uses.
type Pod struct {
	runtime.Usage
	Object     *corev1.Pod
	Sandbox    runtime.Sandbox
	Limits     runtime.Resources
	Interfaces []runtime.InterfaceStats
	Containers []Container // those that run
	Files
}

// Container is what a running container uses.
type Container struct {
	runtime.ContainerStats
	State runtime.Container
	Role  lifecycle.Role
}

// Files is what a pod keeps on the node, beside its writable layers.
type Files struct {
	Volumes []Volume
	// Logs includes those of earlier runs. Its keys are the containers' names.
	Logs map[string]runtime.DiskUsage
}

// Volume is what one volume holds.
type Volume struct {
	runtime.DiskUsage
	Name string
	// Space is that of the file system that it is on.
	Space disk.Space
	// Local says that it takes room from the node's own file system.
	Local bool
}

// OnNodeFS adds up the pod's logs and local volumes.
func (p *Pod) OnNodeFS() (total runtime.DiskUsage) {
	for _, logs := range p.Logs {
		total = total.Plus(logs)
	}
	for _, volume := range p.Volumes {
		if volume.Local {
			total = total.Plus(volume.DiskUsage)
		}
	}
	return total
}

// OnImageFS adds up the pod's writable layers.
func (p *Pod) OnImageFS() (total runtime.DiskUsage) {
	for _, c := range p.Containers {
		total = total.Plus(c.WritableLayer)
	}
	return total
}

// Ephemeral is all that counts as the pod's ephemeral storage.
func (p *Pod) Ephemeral() runtime.DiskUsage { return p.OnNodeFS().Plus(p.OnImageFS()) }

// EphemeralOf is the part of that which one container answers for.
func (p *Pod) EphemeralOf(c Container) runtime.DiskUsage {
	return c.WritableLayer.Plus(p.Logs[c.State.Name])
}

// PodsTotal adds up the CPU and memory of all pods.
func (s *Sample) PodsTotal() runtime.Usage {
	total := runtime.Usage{At: s.Node.At, CPUNanoCores: new(uint64)}
	for _, pod := range s.Pods {
		total.CPUTime += pod.CPUTime
		total.MemoryBytes += pod.MemoryBytes
		total.WorkingSetBytes += pod.WorkingSetBytes
		total.RSSBytes += pod.RSSBytes
		if pod.CPUNanoCores != nil {
			*total.CPUNanoCores += *pod.CPUNanoCores
		}
	}
	return total
}

func measured(usage runtime.Usage) bool { return !usage.At.IsZero() }
