package stats

import (
	"maps"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const cfsPeriodMicros = 100_000

// CadvisorMetrics is the answer at /metrics/cadvisor. As there, the series of a whole pod have no container, those of
// the whole machine have the id "/", and those of a pod's network have an image, by which dashboards pick them.
func (s *Sample) CadvisorMetrics() http.Handler {
	var p page
	add := p.about(nil, time.Time{})
	add("machine_cpu_cores", "Logical CPUs.", float64(s.Node.CPUs))
	add("machine_memory_bytes", "Installed memory.", float64(s.Node.MemoryCapacity))
	machine := prometheus.Labels{"id": "/", "namespace": "", "pod": "", "container": "", "name": "", "image": "", typeLabel: ""}
	p.addCgroup(machine, s.Node.Usage)
	for _, pod := range s.Pods {
		id := "/kubepods/pod" + string(pod.Object.UID)
		whole := with(machine, prometheus.Labels{"id": id, "namespace": pod.Object.Namespace, "pod": pod.Object.Name})
		p.addCgroup(whole, pod.Usage)
		p.addLimits(whole, pod.Limits, pod.Usage)
		for _, i := range pod.Interfaces {
			p.addInterface(with(whole, prometheus.Labels{"name": pod.Sandbox.ID, "image": "sandbox", "interface": i.Name}), i, s.Node.At)
		}
		for _, c := range pod.Containers {
			labels := with(whole, prometheus.Labels{"id": id + "/" + c.ID, "container": c.State.Name, "name": c.ID, "image": c.State.Image, typeLabel: typeOf(c.Role)})
			p.addCgroup(labels, c.Usage)
			p.addLimits(labels, c.State.Resources, c.Usage)
			p.addStart(labels, c.State.StartedAt)
			if s.Node.ImageFS != nil {
				add := p.about(labels, s.Node.At)
				add("container_fs_usage_bytes", "Size of the writable layer.", float64(c.WritableLayer.Bytes))
				add("container_fs_limit_bytes", "Size of the file system that holds the writable layer.", float64(s.Node.ImageFS.CapacityBytes))
			}
		}
	}
	return p
}

func with(labels, more prometheus.Labels) prometheus.Labels {
	labels = maps.Clone(labels)
	maps.Copy(labels, more)
	return labels
}

func (p *page) addCgroup(labels prometheus.Labels, usage runtime.Usage) {
	if !measured(usage) {
		return
	}
	p.about(with(labels, prometheus.Labels{"cpu": "total"}), usage.At)("container_cpu_usage_seconds_total", "CPU time used, in core-seconds.", usage.CPUTime.Seconds())
	add := p.about(labels, usage.At)
	add("container_last_seen", "When it was measured, in seconds since 1970.", float64(usage.At.Unix()))
	add("container_cpu_user_seconds_total", "CPU time used outside the kernel.", usage.UserTime.Seconds())
	add("container_cpu_system_seconds_total", "CPU time used in the kernel.", usage.SystemTime.Seconds())
	add("container_memory_usage_bytes", "Memory in use, with all cached files.", float64(usage.MemoryBytes))
	add("container_memory_working_set_bytes", "Memory in use, less cached files that are inactive.", float64(usage.WorkingSetBytes))
	add("container_memory_rss", "Bytes of anonymous memory.", float64(usage.RSSBytes))
	add("container_memory_cache", "Bytes of cached files.", float64(usage.CacheBytes))
	add("container_threads", "Threads that exist.", float64(usage.Tasks))
	for kind, faults := range map[string]uint64{"pgfault": usage.PageFaults, "pgmajfault": usage.MajorPageFaults} {
		p.about(with(labels, prometheus.Labels{"failure_type": kind, "scope": "hierarchy"}), usage.At)("container_memory_failures_total", "Page faults.", float64(faults))
	}
}

func (p *page) addLimits(labels prometheus.Labels, limits runtime.Resources, usage runtime.Usage) {
	const sharesPerCPU, minShares = 1024, 2
	add := p.about(labels, time.Time{})
	add("container_spec_memory_limit_bytes", "Memory limit, or 0.", float64(limits.MemoryLimitBytes))
	add("container_spec_cpu_shares", "Share of CPU under contention.", float64(max(limits.CPURequestMillis*sharesPerCPU/1000, minShares)))
	add("container_spec_cpu_period", "Microseconds over which the CPU limit applies.", cfsPeriodMicros)
	if limits.CPULimitMillis == 0 {
		return
	}
	add("container_spec_cpu_quota", "Microseconds of CPU allowed in each period.", float64(limits.CPULimitMillis*cfsPeriodMicros/1000))
	if measured(usage) {
		add = p.about(labels, usage.At)
		add("container_cpu_cfs_periods_total", "Periods in which it ran.", float64(usage.Periods))
		add("container_cpu_cfs_throttled_periods_total", "Periods in which it reached its CPU limit.", float64(usage.ThrottledPeriods))
		add("container_cpu_cfs_throttled_seconds_total", "Time for which it was held back.", usage.ThrottledTime.Seconds())
	}
}

func (p *page) addInterface(labels prometheus.Labels, i runtime.InterfaceStats, at time.Time) {
	add := p.about(labels, at)
	direction := func(name string, bytes, packets, dropped, errors uint64) {
		add("container_network_"+name+"_bytes_total", "Bytes.", float64(bytes))
		add("container_network_"+name+"_packets_total", "Packets.", float64(packets))
		add("container_network_"+name+"_packets_dropped_total", "Packets that were dropped.", float64(dropped))
		add("container_network_"+name+"_errors_total", "Errors.", float64(errors))
	}
	direction("receive", i.RxBytes, i.RxPackets, i.RxDropped, i.RxErrors)
	direction("transmit", i.TxBytes, i.TxPackets, i.TxDropped, i.TxErrors)
}
