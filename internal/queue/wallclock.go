package queue

import (
	"context"
	"sync"
	"time"
)

const (
	wallClockInterval = 10 * time.Second
	// smallestLeap is far more than a clock drifts in that time.
	smallestLeap = time.Second
)

// wallClock notices when a group's clock gets ahead of its timers, because it was set or the machine slept. No
// system sends word of both. Timers that are early need no help, since work checks its own deadlines.
type wallClock struct {
	mu        sync.Mutex
	listeners map[*func()]bool
}

func watchWallClock(ctx context.Context, clock Clock) *wallClock {
	w := &wallClock{listeners: map[*func()]bool{}}
	ticker := time.NewTicker(wallClockInterval)
	wall, steady := clock.Now().Round(0), time.Now()
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			expected := wall.Add(time.Since(steady))
			if wall, steady = clock.Now().Round(0), time.Now(); wall.Sub(expected) >= smallestLeap {
				w.tell()
			}
		}
	}()
	return w
}

func (w *wallClock) onLeap(ctx context.Context, listener func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners[&listener] = true
	context.AfterFunc(ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.listeners, &listener)
	})
}

func (w *wallClock) tell() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for listener := range w.listeners {
		(*listener)()
	}
}
