package cri

import (
	"context"
	"fmt"

	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/oci"
)

func (n *node) ImageFolder(ctx context.Context) (string, error) {
	answer, err := n.images.ImageFsInfo(ctx, &criv1.ImageFsInfoRequest{})
	if err != nil || len(answer.ImageFilesystems) == 0 {
		return "", err
	}
	return answer.ImageFilesystems[0].GetFsId().GetMountpoint(), nil
}

// SandboxStats reads the cgroups itself, since CRI has only some of their figures.
func (n *node) SandboxStats(ctx context.Context, id string, withDisk bool) (stats runtime.SandboxStats, err error) {
	s, err := n.sandbox(id)
	if err != nil {
		return stats, err
	}
	n.mu.Lock()
	ready := s.state.Ready
	n.mu.Unlock()
	if !ready {
		return stats, fmt.Errorf("running sandbox %s %w", id, runtime.ErrNotFound)
	}
	if !s.config.HostNetwork {
		if pid, err := n.firstProcess(ctx, id); err == nil {
			stats.Interfaces = oci.InterfacesOf(pid)
		}
	}
	var layers map[string]runtime.DiskUsage
	if withDisk {
		layers = n.writableLayers(ctx, id)
	}
	for _, c := range n.containersOf(s) {
		if measured := (runtime.ContainerStats{ID: c.id, WritableLayer: layers[c.id]}); n.stateOf(c).Running {
			measured.Usage, _ = n.containerCgroup(c).Usage() // It may just have exited.
			stats.Containers = append(stats.Containers, measured)
		}
	}
	if n.setup.systemd {
		stats.Usage = sum(stats.Containers)
	} else {
		stats.Usage, _ = s.cgroup.Usage()
	}
	return stats, ctx.Err()
}

// sum stands in for the reading of a pod that has no cgroup.
func sum(containers []runtime.ContainerStats) (total runtime.Usage) {
	for _, c := range containers {
		total.At, total.CPUTime, total.Tasks = c.At, total.CPUTime+c.CPUTime, total.Tasks+c.Tasks
		total.MemoryBytes, total.WorkingSetBytes = total.MemoryBytes+c.MemoryBytes, total.WorkingSetBytes+c.WorkingSetBytes
		total.RSSBytes += c.RSSBytes
	}
	return total
}

// writableLayers has what containerd last measured, by container ID.
func (n *node) writableLayers(ctx context.Context, sandboxID string) map[string]runtime.DiskUsage {
	answer, _ := n.pods.ListContainerStats(ctx, &criv1.ListContainerStatsRequest{Filter: &criv1.ContainerStatsFilter{PodSandboxId: sandboxID}})
	layers := map[string]runtime.DiskUsage{}
	for _, stats := range answer.GetStats() {
		layer := stats.GetWritableLayer()
		layers[stats.GetAttributes().GetId()] = runtime.DiskUsage{Bytes: layer.GetUsedBytes().GetValue(), Inodes: layer.GetInodesUsed().GetValue()}
	}
	return layers
}
