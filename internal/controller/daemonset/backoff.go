package daemonset

import (
	"maps"
	"time"
)

const (
	firstDelay = time.Second
	lastDelay  = 15 * time.Minute
)

// backoffs keeps a set from fighting with a node that rejects each of its pods at once.
type backoffs struct {
	generation int64
	nodes      map[string]backoff
}

type backoff struct {
	delay time.Duration
	until time.Time
}

// attempt returns until when a node's pod must not be replaced. If it may be now, it counts that and returns zero.
func (b *backoffs) attempt(node string, generation int64, now time.Time) time.Time {
	if b.generation != generation || b.nodes == nil {
		*b = backoffs{generation: generation, nodes: map[string]backoff{}}
	}
	maps.DeleteFunc(b.nodes, func(_ string, past backoff) bool { return now.Sub(past.until) > lastDelay })
	last := b.nodes[node]
	if now.Before(last.until) {
		return last.until
	}
	delay := min(max(2*last.delay, firstDelay), lastDelay)
	b.nodes[node] = backoff{delay: delay, until: now.Add(delay)}
	return time.Time{}
}
