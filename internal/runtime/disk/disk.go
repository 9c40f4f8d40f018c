// Package disk measures folders and file systems.
package disk

import "github.com/pinnace-k8s/pinnace/internal/runtime"

// Space is the size of a file system and what is left of it. One that makes inodes as it needs them reports none.
type Space struct {
	// Device tells file systems apart.
	Device uint64
	// AvailableBytes leaves out what is reserved for root, so it can be less than the capacity less UsedBytes.
	CapacityBytes, UsedBytes, AvailableBytes uint64
	Inodes, InodesFree                       uint64
}

// Used is what all files on the file system take.
func (s Space) Used() runtime.DiskUsage {
	return runtime.DiskUsage{Bytes: s.UsedBytes, Inodes: s.Inodes - s.InodesFree}
}
