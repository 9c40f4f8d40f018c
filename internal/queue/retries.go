package queue

import (
	"context"
	"sync"
	"time"
)

const (
	firstRetry = 5 * time.Millisecond
	lastRetry  = 5 * time.Minute
	// passingFailures is how many failures in a row may be mere conflicts. Until then, the work counts as due.
	passingFailures = 4
)

// attempt is one key of one queue.
type attempt struct{ queue, key any }

// retries holds the failed work of a whole group.
type retries struct {
	ctx context.Context
	due *activity

	mu      sync.Mutex
	waiting map[attempt]*retry
}

type retry struct {
	failures int
	timer    *time.Timer
	run      func()
	release  func() // ends its count as due work; may be called again
}

func newRetries(ctx context.Context, due *activity) *retries {
	r := &retries{ctx: ctx, due: due, waiting: map[attempt]*retry{}}
	context.AfterFunc(ctx, r.hasten) // nothing runs any more, so this only stops the timers
	return r
}

// schedule calls run after a delay that doubles with each failure.
func (r *retries) schedule(failed attempt, run func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := &retry{run: run, release: func() {}}
	if previous := r.waiting[failed]; previous != nil {
		previous.cancel()
		next.failures = previous.failures + 1
	}
	if r.ctx.Err() != nil {
		return
	}
	if next.failures < passingFailures {
		r.due.add(+1)
		next.release = sync.OnceFunc(func() { r.due.add(-1) })
	}
	next.timer = time.AfterFunc(min(firstRetry<<min(next.failures, 20), lastRetry), func() {
		run()
		next.release()
	})
	r.waiting[failed] = next
}

func (r *retries) forget(succeeded attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if previous := r.waiting[succeeded]; previous != nil {
		previous.cancel()
		delete(r.waiting, succeeded)
	}
}

func (r *retries) hasten() {
	r.mu.Lock()
	waiting := r.waiting
	r.waiting = map[attempt]*retry{}
	r.mu.Unlock()
	for _, w := range waiting {
		w.run()
		w.cancel()
	}
}

func (w *retry) cancel() {
	w.timer.Stop()
	w.release()
}
