// Package queue runs keyed work when something changes or a deadline comes, and knows when none is left.
package queue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// backgroundPlaces is enough for writes to share their syncs, and few enough for a request not to wait behind them.
const backgroundPlaces = 32

// Clock tells the time, and calls a function after a delay.
type Clock interface {
	clock.PassiveClock
	AfterFunc(delay time.Duration, f func()) clock.Timer
}

// Group is the set of one cluster's queues. They share a clock, and stop together.
type Group struct {
	ctx        context.Context
	clock      Clock
	log        *slog.Logger
	background bool

	all, foreground *activity
	retries         *retries
	wall            *wallClock
	turn            chan struct{} // held by the one piece of background work that may run beside other work
	places          chan struct{} // one is held by each piece of background work
}

// NewGroup returns a group whose queues work until ctx ends.
func NewGroup(ctx context.Context, clock Clock, log *slog.Logger) *Group {
	all := newActivity()
	return &Group{
		ctx: ctx, clock: clock, log: log, all: all, foreground: newActivity(), retries: newRetries(ctx, all),
		wall: watchWallClock(ctx, clock), turn: make(chan struct{}, 1), places: make(chan struct{}, backgroundPlaces),
	}
}

// RealTime returns the same group for queues whose deadlines, such as those of leases, are in real time.
func (g *Group) RealTime() *Group {
	same := *g
	same.clock = clock.RealClock{}
	return &same
}

// Until returns the same group for queues that stop earlier. The context must end no later than the group's.
func (g *Group) Until(ctx context.Context) *Group {
	same := *g
	same.ctx, same.retries = ctx, newRetries(ctx, g.all)
	return &same
}

// Background returns the same group for queues whose work nobody waits for. Such work goes through GiveWay.
func (g *Group) Background() *Group {
	same := *g
	same.background = true
	return &same
}

// GiveWay runs a piece of background work. While other queues are busy, such pieces run one at a time.
func (g *Group) GiveWay(work func()) {
	g.places <- struct{}{}
	defer func() { <-g.places }()
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-g.foreground.whenIdle():
	}
	work()
}

// Idle returns a channel that is closed once no queue has work that is due. Work that has failed counts for its
// first few retries. After the group's context has ended, idle means that all work has stopped.
func (g *Group) Idle() <-chan struct{} { return g.all.whenIdle() }

// RetryNow makes all work that has failed due at once, as if it had not failed before.
func (g *Group) RetryNow() { g.retries.hasten() }

func (g *Group) countWorkers(change int) {
	if !g.background {
		g.foreground.add(change)
	}
	g.all.add(change)
}

// activity counts workers.
type activity struct {
	mu      sync.Mutex
	workers int
	idle    chan struct{} // closed while workers is 0
}

func newActivity() *activity {
	a := &activity{idle: make(chan struct{})}
	close(a.idle)
	return a
}

func (a *activity) whenIdle() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.idle
}

func (a *activity) add(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.workers == 0 {
		a.idle = make(chan struct{})
	}
	if a.workers += change; a.workers == 0 {
		close(a.idle)
	}
}
