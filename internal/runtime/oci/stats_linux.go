package oci

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

func (n *node) ImageFolder(context.Context) (string, error) { return n.config.Dir, nil }

func (n *node) SandboxStats(ctx context.Context, id string, withDisk bool) (stats runtime.SandboxStats, err error) {
	s, err := n.sandbox(id)
	if err != nil {
		return stats, err
	}
	n.mu.Lock()
	ready, hostNetwork := s.record.Ready, s.record.HostNetwork
	n.mu.Unlock()
	if !ready {
		return stats, fmt.Errorf("running sandbox %s %w", id, runtime.ErrNotFound)
	}
	// Without a cgroup, as while the sandbox stops, its files and its network can still be measured.
	stats.Usage, _ = s.cgroup.Usage()
	if !hostNetwork {
		stats.Interfaces = InterfacesOf(s.monitorPID)
	}
	for _, c := range n.containersOf(s) {
		measured := runtime.ContainerStats{ID: c.id}
		measured.Usage, _ = c.cgroup.Usage()
		if withDisk {
			measured.WritableLayer = disk.UsageOf(ctx, filepath.Join(c.bundle(), upperDir))
		}
		if !c.hasExited() {
			stats.Containers = append(stats.Containers, measured)
		}
	}
	return stats, ctx.Err()
}

// InterfacesOf reads the counters in a process's network namespace.
func InterfacesOf(pid int) (found []runtime.InterfaceStats) {
	const transmitted, columns = 8, 16
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/dev", pid))
	for line := range strings.Lines(string(table)) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields := strings.Fields(rest)
		if name == "lo" || len(fields) < columns {
			continue
		}
		at := func(column int) uint64 {
			n, _ := strconv.ParseUint(fields[column], 10, 64)
			return n
		}
		found = append(found, runtime.InterfaceStats{
			Name: name, RxBytes: at(0), RxPackets: at(1), RxErrors: at(2), RxDropped: at(3),
			TxBytes: at(transmitted), TxPackets: at(transmitted + 1), TxErrors: at(transmitted + 2), TxDropped: at(transmitted + 3),
		})
	}
	return found
}
