package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	minShares, maxShares = 2, 262144
	maxWeight            = 10000
	// PeriodMicros is the time in which a group may use its quota of CPU.
	PeriodMicros   = 100_000
	minQuotaMicros = 1000
)

// A setting is one write to a control file.
type setting struct {
	controller, file, value string
	// required is false where a kernel that lacks the file still gives what was asked for.
	required bool
}

// Limit sets the group's limits.
func (g Group) Limit(resources runtime.Resources) error {
	for _, s := range append(settings(g.Unified, resources), commonSettings(resources)...) {
		err := write(g.file(s.controller, s.file), s.value)
		switch {
		case err == nil, errors.Is(err, fs.ErrNotExist) && !s.required:
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("cannot enforce a %s limit: enable that cgroup controller in the kernel, or drop the limit: %w", s.controller, err)
		case errors.Is(err, unix.EBUSY) && s.controller == "memory":
			return fmt.Errorf("cannot lower the memory limit to %s bytes, as more than that is in use: %w", s.value, err)
		default:
			return fmt.Errorf("set %s to %s: %w", s.file, s.value, err)
		}
	}
	return nil
}

// KillTogether makes a lack of memory end all of the group's processes, not only the largest. Only v2 can.
func (g Group) KillTogether() error {
	if err := write(g.file("memory", "memory.oom.group"), "1"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Shares is the weight of a CPU request, in the units of cgroup v1.
func Shares(requestMillis int64) int64 {
	return min(max(min(requestMillis, maxShares)*1024/1000, minShares), maxShares)
}

// QuotaMicros is the time that a CPU limit allows in each period.
func QuotaMicros(limitMillis int64) int64 {
	return max(limitMillis*(PeriodMicros/1000), minQuotaMicros)
}

// AccountsSwap reports whether a group that exists can have its swap limited.
func (g Group) AccountsSwap() bool {
	return len(words(g.file("memory", "memory.swap.max"))) > 0 || len(words(g.file("memory", "memory.memsw.limit_in_bytes"))) > 0
}

func settings(unified bool, r runtime.Resources) []setting {
	shares := Shares(r.CPURequestMillis)
	limitsCPU, limitsMemory := r.CPULimitMillis > 0, r.MemoryLimitBytes > 0
	quota, memory := "-1", "-1"
	if unified {
		quota, memory = "max", "max"
	}
	if limitsCPU {
		quota = decimal(QuotaMicros(r.CPULimitMillis))
	}
	if limitsMemory {
		memory = decimal(r.MemoryLimitBytes)
	}
	if unified {
		return []setting{
			{"cpu", "cpu.weight", decimal(1 + (shares-minShares)*(maxWeight-1)/(maxShares-minShares)), false},
			{"cpu", "cpu.max", quota + " " + decimal(PeriodMicros), limitsCPU},
			{"memory", "memory.max", memory, limitsMemory},
			{"memory", "memory.swap.max", "0", false},
		}
	}
	return []setting{
		{"cpu", "cpu.shares", decimal(shares), false},
		{"cpu", "cpu.cfs_quota_us", quota, limitsCPU},
		// The limit on memory plus swap may never be below the limit on memory, so it steps aside first.
		{"memory", "memory.memsw.limit_in_bytes", "-1", false},
		{"memory", "memory.limit_in_bytes", memory, limitsMemory},
		{"memory", "memory.memsw.limit_in_bytes", memory, false},
	}
}

// commonSettings are those that v1 and v2 spell alike.
func commonSettings(r runtime.Resources) []setting {
	list := []setting{{"pids", "pids.max", "max", false}}
	if r.PIDLimit > 0 {
		list[0].value, list[0].required = decimal(r.PIDLimit), true
	}
	if r.CPUs != "" {
		list = append(list, setting{"cpuset", "cpuset.cpus", r.CPUs, true})
	}
	if r.MemoryNodes != "" {
		list = append(list, setting{"cpuset", "cpuset.mems", r.MemoryNodes, true})
	}
	return list
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
