package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const nanosPerMilli = 1_000_000

// ImageFolder is empty, as a simulated node has no disk.
func (r *Runtime) ImageFolder(context.Context) (string, error) { return "", nil }

// SandboxStats gives what the script says.
func (r *Runtime) SandboxStats(_ context.Context, id string, _ bool) (runtime.SandboxStats, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, err := r.sandbox(id)
	if err != nil || !s.Ready {
		return runtime.SandboxStats{}, fmt.Errorf("running sandbox %s: %w", id, runtime.ErrNotFound)
	}
	now := r.clock.Now()
	stats := runtime.SandboxStats{Usage: runtime.Usage{At: now, CPUNanoCores: new(uint64)}}
	for _, c := range s.containers {
		if c.Running {
			fate := r.fateOf(c)
			c.meter(now, fate)
			memory, rate := uint64(fate.MemoryBytes), uint64(c.cpuMillis)*nanosPerMilli
			stats.Containers = append(stats.Containers, runtime.ContainerStats{ID: c.ID, Usage: runtime.Usage{
				At: now, CPUTime: c.cpuTime, UserTime: c.cpuTime, CPUNanoCores: &rate,
				MemoryBytes: memory, WorkingSetBytes: memory, RSSBytes: memory,
			}})
			*stats.CPUNanoCores += rate
			stats.MemoryBytes += memory
		}
		stats.CPUTime += c.cpuTime
	}
	stats.UserTime, stats.WorkingSetBytes, stats.RSSBytes = stats.CPUTime, stats.MemoryBytes, stats.MemoryBytes
	return stats, nil
}

// meter books the CPU time up to now at the old rate, and takes the new rate from the fate.
func (c *container) meter(now time.Time, fate Fate) {
	if !c.meteredAt.IsZero() {
		c.cpuTime += now.Sub(c.meteredAt) / 1000 * time.Duration(c.cpuMillis)
	}
	c.meteredAt, c.cpuMillis = now, fate.CPUMillis
	if limit := c.Resources.CPULimitMillis; limit > 0 {
		c.cpuMillis = min(c.cpuMillis, limit)
	}
}

// outOfMemory reports whether the fate takes the container past its memory limit.
func (c *container) outOfMemory(fate Fate) bool {
	return c.Resources.MemoryLimitBytes > 0 && fate.MemoryBytes > c.Resources.MemoryLimitBytes
}
