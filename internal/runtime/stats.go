package runtime

import (
	"context"
	"time"
)

// Meters say what pods and images use. Nothing is measured until it is asked for. They may be called at any time.
type Meters interface {
	// SandboxStats measures a ready sandbox and its running containers. Writable layers, which can take long to
	// measure, are left at zero unless withDisk is set. It wraps ErrNotFound if the sandbox is stopped or gone.
	SandboxStats(ctx context.Context, id string, withDisk bool) (SandboxStats, error)
	// ImageFolder is a folder on the file system that holds images and writable layers. It is empty if there is none.
	ImageFolder(ctx context.Context) (string, error)
}

// SandboxStats is what a pod uses. Its Usage includes that of its containers.
type SandboxStats struct {
	Usage
	// Interfaces leaves out the loopback. It is empty on the host's network.
	Interfaces []InterfaceStats
	Containers []ContainerStats
}

// ContainerStats is what a running container uses.
type ContainerStats struct {
	Usage
	ID            string
	WritableLayer DiskUsage
}

// Usage is one reading of a cgroup. Its counters run from the cgroup's creation. It is zero if none could be taken.
type Usage struct {
	At time.Time

	CPUTime, UserTime, SystemTime time.Duration
	// CPUNanoCores is the present rate. Nil leaves it to the caller to compare two readings.
	CPUNanoCores *uint64
	// Periods counts the scheduler's periods under a CPU limit, and ThrottledPeriods those in which it was reached.
	Periods, ThrottledPeriods uint64
	ThrottledTime             time.Duration

	// WorkingSetBytes is MemoryBytes less the cached files that have not been used of late.
	MemoryBytes, WorkingSetBytes, RSSBytes, CacheBytes uint64
	PageFaults, MajorPageFaults                        uint64

	// Tasks counts processes and their threads.
	Tasks uint64
	// Processes leaves out threads, and those of the cgroups below.
	Processes uint64
}

// InterfaceStats are the counters of a network interface.
type InterfaceStats struct {
	Name                                    string
	RxBytes, RxPackets, RxErrors, RxDropped uint64
	TxBytes, TxPackets, TxErrors, TxDropped uint64
}

// DiskUsage is the room that files take.
type DiskUsage struct{ Bytes, Inodes uint64 }

// Plus returns the sum of the two.
func (d DiskUsage) Plus(other DiskUsage) DiskUsage {
	return DiskUsage{Bytes: d.Bytes + other.Bytes, Inodes: d.Inodes + other.Inodes}
}
