// Package queue runs keyed work when something changes or a deadline comes, and knows when none is left.
package queue

import (
	"context"
	"log/slog"
	"sync"

	"k8s.io/utils/clock"
)

// Group is the set of one cluster's queues. They share a clock, and stop together.
type Group struct {
	ctx   context.Context
	clock clock.WithDelayedExecution
	log   *slog.Logger
	*activity
}

type activity struct {
	mu      sync.Mutex
	workers int
	idle    chan struct{} // closed while workers is 0
}

// NewGroup returns a group whose queues work until ctx ends.
func NewGroup(ctx context.Context, clock clock.WithDelayedExecution, log *slog.Logger) *Group {
	idle := make(chan struct{})
	close(idle)
	return &Group{ctx: ctx, clock: clock, log: log, activity: &activity{idle: idle}}
}

// RealTime returns the same group for queues whose deadlines, such as those of leases, are in real time.
func (g *Group) RealTime() *Group {
	return &Group{ctx: g.ctx, clock: clock.RealClock{}, log: g.log, activity: g.activity}
}

// Idle returns a channel that is closed once no queue has work that is due. After the group's context has
// ended, that means that all work has stopped.
func (g *Group) Idle() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.idle
}

func (g *Group) workerStarted() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.workers++; g.workers == 1 {
		g.idle = make(chan struct{})
	}
}

func (g *Group) workerStopped() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.workers--; g.workers == 0 {
		close(g.idle)
	}
}
