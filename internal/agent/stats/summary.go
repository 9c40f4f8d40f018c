package stats

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

// WindowHeader accompanies a summary, which has no field for the sample's Window.
const WindowHeader = "X-Cpu-Window"

// Summary is the answer at /stats/summary. Unless files were measured, it has only CPU and memory.
func (s *Sample) Summary() *statsapi.Summary {
	node, all := s.Node, s.PodsTotal()
	summary := &statsapi.Summary{Pods: []statsapi.PodStats{}, Node: statsapi.NodeStats{
		NodeName: node.Name, StartTime: metav1.NewTime(node.BootedAt), CPU: cpuOf(node.Usage), Memory: memoryOf(node.Usage, int64(node.MemoryCapacity)),
		SystemContainers: []statsapi.ContainerStats{{
			Name: statsapi.SystemContainerPods, StartTime: metav1.NewTime(node.BootedAt), CPU: cpuOf(all), Memory: memoryOf(all, int64(node.MemoryCapacity)),
		}},
	}}
	if s.WithDisk && node.NodeFS != nil {
		summary.Node.Fs = partOf(node.NodeFS, node.NodeFS.Used(), node.At)
		if images := partOf(node.ImageFS, runtime.DiskUsage{Bytes: node.ImageBytes}, node.At); images != nil {
			images.InodesUsed = nil
			summary.Node.Runtime = &statsapi.RuntimeStats{ImageFs: images, ContainerFs: images}
		}
		summary.Node.Rlimit = &statsapi.RlimitStats{Time: metav1.NewTime(node.At), MaxPID: new(int64(node.MaxTasks)), NumOfRunningProcesses: new(int64(node.Tasks))}
	}
	for i := range s.Pods {
		summary.Pods = append(summary.Pods, s.summarize(&s.Pods[i]))
	}
	return summary
}

func (s *Sample) summarize(pod *Pod) statsapi.PodStats {
	node, object := s.Node, pod.Object
	summary := statsapi.PodStats{
		PodRef:    statsapi.PodReference{Name: object.Name, Namespace: object.Namespace, UID: string(object.UID)},
		StartTime: metav1.NewTime(pod.Sandbox.CreatedAt), CPU: cpuOf(pod.Usage), Memory: memoryOf(pod.Usage, pod.Limits.MemoryLimitBytes),
	}
	var processes uint64
	for _, c := range pod.Containers {
		processes += c.Processes
		container := statsapi.ContainerStats{
			Name: c.State.Name, StartTime: metav1.NewTime(c.State.StartedAt), CPU: cpuOf(c.Usage), Memory: memoryOf(c.Usage, c.State.Resources.MemoryLimitBytes),
		}
		if s.WithDisk {
			container.Rootfs, container.Logs = partOf(node.ImageFS, c.WritableLayer, node.At), partOf(node.NodeFS, pod.Logs[c.State.Name], node.At)
		}
		summary.Containers = append(summary.Containers, container)
	}
	if !s.WithDisk {
		return summary
	}
	summary.Network, summary.EphemeralStorage = networkOf(pod.Interfaces, node.At), partOf(node.NodeFS, pod.Ephemeral(), node.At)
	if processes > 0 {
		summary.ProcessStats = &statsapi.ProcessStats{ProcessCount: &processes}
	}
	for _, volume := range pod.Volumes {
		summary.VolumeStats = append(summary.VolumeStats, statsapi.VolumeStats{
			Name: volume.Name, FsStats: *partOf(&volume.Space, volume.DiskUsage, node.At), PVCRef: claimOf(object, volume.Name),
		})
	}
	return summary
}

func claimOf(pod *corev1.Pod, volume string) *statsapi.PVCReference {
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.Name != volume:
		case v.PersistentVolumeClaim != nil:
			return &statsapi.PVCReference{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}
		case v.Ephemeral != nil:
			return &statsapi.PVCReference{Namespace: pod.Namespace, Name: pod.Name + "-" + v.Name}
		}
	}
	return nil
}

func cpuOf(usage runtime.Usage) *statsapi.CPUStats {
	if !measured(usage) {
		return nil
	}
	return &statsapi.CPUStats{Time: metav1.NewTime(usage.At), UsageNanoCores: usage.CPUNanoCores, UsageCoreNanoSeconds: new(uint64(usage.CPUTime))}
}

func memoryOf(usage runtime.Usage, limit int64) *statsapi.MemoryStats {
	if !measured(usage) {
		return nil
	}
	memory := &statsapi.MemoryStats{
		Time: metav1.NewTime(usage.At), UsageBytes: &usage.MemoryBytes, WorkingSetBytes: &usage.WorkingSetBytes, RSSBytes: &usage.RSSBytes,
		PageFaults: &usage.PageFaults, MajorPageFaults: &usage.MajorPageFaults,
	}
	if limit > 0 {
		memory.AvailableBytes = new(uint64(max(limit-int64(usage.WorkingSetBytes), 0)))
	}
	return memory
}

func networkOf(interfaces []runtime.InterfaceStats, at time.Time) *statsapi.NetworkStats {
	if len(interfaces) == 0 {
		return nil
	}
	network := &statsapi.NetworkStats{Time: metav1.NewTime(at)}
	for _, i := range interfaces {
		counters := statsapi.InterfaceStats{Name: i.Name, RxBytes: &i.RxBytes, RxErrors: &i.RxErrors, TxBytes: &i.TxBytes, TxErrors: &i.TxErrors}
		if network.Interfaces = append(network.Interfaces, counters); i.Name == "eth0" {
			network.InterfaceStats = counters
		}
	}
	return network
}

func partOf(space *disk.Space, used runtime.DiskUsage, at time.Time) *statsapi.FsStats {
	if space == nil {
		return nil
	}
	return &statsapi.FsStats{
		Time: metav1.NewTime(at), CapacityBytes: &space.CapacityBytes, AvailableBytes: &space.AvailableBytes, UsedBytes: &used.Bytes,
		Inodes: &space.Inodes, InodesFree: &space.InodesFree, InodesUsed: &used.Inodes,
	}
}
