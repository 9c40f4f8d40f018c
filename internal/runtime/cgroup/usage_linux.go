package cgroup

import (
	"fmt"
	"strconv"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// tick is the unit of cpuacct.stat, USER_HZ, which is the same on all architectures that Go supports.
const tick = 10 * time.Millisecond

// Usage reads what the group and those below it use. It fails if the group is gone, or keeps no account of memory.
func (g Group) Usage() (runtime.Usage, error) {
	usage := runtime.Usage{At: time.Now()}
	memory, cpu := counters(g.file("memory", "memory.stat")), counters(g.file("cpu", "cpu.stat"))
	if len(memory) == 0 {
		return runtime.Usage{}, fmt.Errorf("cgroup %s has no memory.stat", g.Path)
	}
	usage.Periods, usage.ThrottledPeriods, usage.Tasks = cpu["nr_periods"], cpu["nr_throttled"], counter(g.file("pids", "pids.current"))
	usage.Processes = uint64(len(words(g.file("memory", "cgroup.procs"))))
	var inactive uint64
	if g.Unified {
		micros := func(name string) time.Duration { return time.Duration(cpu[name]) * time.Microsecond }
		usage.CPUTime, usage.UserTime, usage.SystemTime = micros("usage_usec"), micros("user_usec"), micros("system_usec")
		usage.ThrottledTime = micros("throttled_usec")
		usage.MemoryBytes, inactive = counter(g.file("memory", "memory.current")), memory["inactive_file"]
		usage.RSSBytes, usage.CacheBytes = memory["anon"], memory["file"]
		usage.PageFaults, usage.MajorPageFaults = memory["pgfault"], memory["pgmajfault"]
	} else {
		ticks := counters(g.file("cpuacct", "cpuacct.stat"))
		usage.CPUTime = time.Duration(counter(g.file("cpuacct", "cpuacct.usage")))
		usage.UserTime, usage.SystemTime = time.Duration(ticks["user"])*tick, time.Duration(ticks["system"])*tick
		usage.ThrottledTime = time.Duration(cpu["throttled_time"])
		usage.MemoryBytes, inactive = counter(g.file("memory", "memory.usage_in_bytes")), memory["total_inactive_file"]
		usage.RSSBytes, usage.CacheBytes = memory["total_rss"], memory["total_cache"]
		usage.PageFaults, usage.MajorPageFaults = memory["total_pgfault"], memory["total_pgmajfault"]
	}
	usage.WorkingSetBytes = usage.MemoryBytes - min(inactive, usage.MemoryBytes)
	return usage, nil
}

// counter reads a file that holds one number. One that cannot be read holds zero.
func counter(file string) (n uint64) {
	if fields := words(file); len(fields) > 0 {
		n, _ = strconv.ParseUint(fields[0], 10, 64)
	}
	return n
}

// counters reads a file with a name and a number on each line.
func counters(file string) map[string]uint64 {
	fields, found := words(file), map[string]uint64{}
	for i := 1; i < len(fields); i += 2 {
		found[fields[i-1]], _ = strconv.ParseUint(fields[i], 10, 64)
	}
	return found
}
