package host

import (
	"context"
	"path/filepath"
	goruntime "runtime"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

var _ agent.Gauge = (*machine)(nil)

func (m *machine) Measure(ctx context.Context) stats.Node {
	total := uint64(m.memory)
	node := stats.Node{
		Usage: cpuUsage(), BootedAt: time.Unix(int64(number(fieldOf("/proc/stat", "btime"))), 0),
		CPUs: uint64(goruntime.NumCPU()), MemoryCapacity: total, NodeFS: spaceOf(m.config.Dir),
		MaxTasks: min(number(fieldOf("/proc/sys/kernel/pid_max", "")), number(fieldOf("/proc/sys/kernel/threads-max", ""))),
	}
	// The kernel's own estimate counts the cached files that are active as free, which the kubelet does not. A machine
	// that also does other work is full of those.
	node.WorkingSetBytes = total - min(uint64(memoryFigure("MemAvailable")), total)
	node.MemoryBytes = total - min(uint64(memoryFigure("MemFree")), total)
	node.RSSBytes, node.CacheBytes = uint64(memoryFigure("AnonPages")), uint64(memoryFigure("Cached"))
	node.PageFaults, node.MajorPageFaults = number(fieldOf("/proc/vmstat", "pgfault ")), number(fieldOf("/proc/vmstat", "pgmajfault "))
	_, tasks, _ := strings.Cut(fieldOf("/proc/loadavg", ""), "/")
	node.Tasks = number(tasks)
	if folder, err := m.config.Runtime.ImageFolder(ctx); err == nil {
		node.ImageFS = spaceOf(folder)
	}
	return node
}

// number reads the first word of a text, as zero if it is no number.
func number(text string) uint64 {
	word, _, _ := strings.Cut(text, " ")
	n, _ := strconv.ParseUint(word, 10, 64)
	return n
}

func cpuUsage() runtime.Usage {
	const (
		user, nice, system, irq, softIRQ = 0, 1, 2, 5, 6
		tick                             = 10 * time.Millisecond
	)
	usage := runtime.Usage{At: time.Now()}
	if ticks := strings.Fields(fieldOf("/proc/stat", "cpu ")); len(ticks) > softIRQ {
		usage.UserTime = time.Duration(number(ticks[user])+number(ticks[nice])) * tick
		usage.SystemTime = time.Duration(number(ticks[system])+number(ticks[irq])+number(ticks[softIRQ])) * tick
		usage.CPUTime = usage.UserTime + usage.SystemTime
	}
	return usage
}

func spaceOf(path string) *disk.Space {
	space, err := disk.SpaceOf(path)
	if err != nil {
		return nil
	}
	return &space
}

// MeasureFiles covers the volumes in the pod's own folder. One that is a file system to itself needs no walk.
func (m *machine) MeasureFiles(ctx context.Context, pod *corev1.Pod) stats.Files {
	dir := filepath.Join(podsDir(m.config.Dir), string(pod.UID))
	files, home := stats.Files{Logs: map[string]runtime.DiskUsage{}}, spaceOf(dir)
	if home == nil {
		return files
	}
	for _, member := range lifecycle.Members(pod) {
		files.Logs[member.Name] = disk.UsageOf(ctx, filepath.Join(dir, "containers", member.Name))
	}
	for _, v := range pod.Spec.Volumes {
		path := filepath.Join(dir, "volumes", v.Name)
		space := spaceOf(path)
		if space == nil {
			continue
		}
		volume := stats.Volume{Name: v.Name, Space: *space, Local: space.Device == home.Device && (v.EmptyDir != nil || v.ConfigMap != nil)}
		if space.Device == home.Device {
			volume.DiskUsage = disk.UsageOf(ctx, path)
		} else {
			volume.DiskUsage = space.Used()
		}
		files.Volumes = append(files.Volumes, volume)
	}
	return files
}
