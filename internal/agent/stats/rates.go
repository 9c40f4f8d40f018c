package stats

import (
	"context"
	"sync"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	// minWindow is the shortest time that gives a rate, and so how long the first request in a while takes.
	minWindow = 500 * time.Millisecond
	// A reading is kept to compare with every usualWindow, and is of no use once it is older than maxWindow.
	usualWindow = 10 * time.Second
	maxWindow   = 90 * time.Second
)

// Rates finds CPU rates by comparing each sample of a node with an earlier one. Its zero value works.
type Rates struct {
	mu           sync.Mutex
	older, newer readings
}

// readings are the CPU times of one sample, by the ID of a sandbox or container, and the node's under "".
type readings struct {
	at    time.Time
	times map[string]reading
}

type reading struct {
	at  time.Time
	cpu time.Duration
}

// Sample returns what take does, with its rates. If it has nothing to compare with, it waits and calls take again.
func (r *Rates) Sample(ctx context.Context, take func() (*Sample, error)) (*Sample, error) {
	sample, err := take()
	if err != nil {
		return nil, err
	}
	earlier := r.baselineFor(sample)
	if short := minWindow - sample.Node.At.Sub(earlier.at); short > 0 {
		select {
		case <-time.After(short):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if sample, err = take(); err != nil {
			return nil, err
		}
	}
	sample.Window = sample.Node.At.Sub(earlier.at).Round(time.Millisecond)
	sample.visit(func(id string, usage *runtime.Usage, since time.Time) {
		before, known := earlier.times[id]
		if !known {
			before.at = since
		}
		// The readings of one sample are not quite simultaneous, hence the slack.
		if span := usage.At.Sub(before.at); span >= minWindow/2 && usage.CPUTime >= before.cpu {
			usage.CPUNanoCores = new(uint64(float64(usage.CPUTime-before.cpu) / span.Seconds()))
		}
	})
	return sample, nil
}

func (r *Rates) baselineFor(sample *Sample) readings {
	r.mu.Lock()
	defer r.mu.Unlock()
	age := sample.Node.At.Sub(r.newer.at)
	if age < usualWindow {
		return r.older
	}
	r.older, r.newer = r.newer, readings{at: sample.Node.At, times: map[string]reading{}}
	sample.visit(func(id string, usage *runtime.Usage, _ time.Time) {
		r.newer.times[id] = reading{usage.At, usage.CPUTime}
	})
	if age > maxWindow {
		r.older = r.newer
	}
	return r.older
}

// visit calls f for each cgroup that was measured, with the time at which its counters began.
func (s *Sample) visit(f func(id string, usage *runtime.Usage, since time.Time)) {
	each := func(id string, usage *runtime.Usage, since time.Time) {
		if measured(*usage) {
			f(id, usage, since)
		}
	}
	each("", &s.Node.Usage, s.Node.BootedAt)
	for i := range s.Pods {
		pod := &s.Pods[i]
		each(pod.Sandbox.ID, &pod.Usage, pod.Sandbox.CreatedAt)
		for j := range pod.Containers {
			c := &pod.Containers[j]
			each(c.ID, &c.Usage, c.State.CreatedAt)
		}
	}
}
