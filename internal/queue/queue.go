package queue

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// clockJump is how far the clock may move while a timer is being set before the timer counts as late.
const clockJump = 100 * time.Millisecond

// Queue calls its function for each key that was added. A key that is added many times before its turn runs
// once, and one key never runs twice at the same time. An idle queue holds no goroutine.
type Queue[K comparable] struct {
	group      *Group
	name       string
	maxWorkers int
	work       func(context.Context, K) error

	mu      sync.Mutex
	order   []K
	spares  []K // may hold keys that have since moved to order
	states  map[K]state
	alarms  map[K]*alarm
	failing map[K]bool
	workers int
}

type state int

const (
	waiting state = iota + 1
	spare         // waits among the spares
	running
	runningStale // added again while it runs
)

type alarm struct {
	at    time.Time
	timer clock.Timer
}

// New returns a queue that runs work on up to maxWorkers keys at once. A key whose work returns an error, or
// panics, is tried again after a delay that doubles. That delay is in real time, so that a workload clock that
// stands still does not turn a passing failure into a lasting one.
func New[K comparable](group *Group, name string, maxWorkers int, work func(context.Context, K) error) *Queue[K] {
	q := &Queue[K]{
		group: group, name: name, maxWorkers: maxWorkers, work: work,
		states: map[K]state{}, alarms: map[K]*alarm{}, failing: map[K]bool{},
	}
	context.AfterFunc(group.ctx, func() { q.stopAlarms() })
	group.wall.onLeap(group.ctx, q.resetAlarms)
	return q
}

// Add makes a key due. It never waits.
func (q *Queue[K]) Add(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch q.states[key] {
	case running:
		q.states[key] = runningStale
	case waiting, runningStale:
	default:
		q.states[key] = waiting
		q.order = append(q.order, key)
		q.hire(q.maxWorkers)
	}
}

// AddSpare is Add for work that will hardly change anything. Such keys run one at a time, while no other is due.
func (q *Queue[K]) AddSpare(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch q.states[key] {
	case running:
		q.states[key] = runningStale
	case waiting, spare, runningStale:
	default:
		q.states[key] = spare
		q.spares = append(q.spares, key)
		q.hire(1)
	}
}

// hire needs the lock.
func (q *Queue[K]) hire(limit int) {
	if q.workers < limit && q.group.ctx.Err() == nil {
		q.workers++
		q.group.countWorkers(+1)
		go q.drain()
	}
}

// AddAfter makes a key due after a delay on the group's clock.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) { q.AddAt(key, q.group.clock.Now().Add(delay)) }

// AddAt makes a key due at a time on the group's clock. Only a key's earliest time is kept, so work must ask
// again for a later deadline that it still needs.
func (q *Queue[K]) AddAt(key K, at time.Time) {
	if !at.After(q.group.clock.Now()) {
		q.Add(key)
		return
	}
	next := &alarm{at: at}
	q.mu.Lock()
	previous := q.alarms[key]
	if q.group.ctx.Err() != nil || previous != nil && !previous.at.After(at) {
		q.mu.Unlock()
		return
	}
	q.alarms[key] = next
	q.mu.Unlock()

	// A test clock holds its own lock while it fires a timer, so timers are set and stopped outside ours.
	timer := q.setTimer(at, func() { q.ring(key, next) })
	var replaced clock.Timer
	q.mu.Lock()
	next.timer = timer
	if previous != nil {
		replaced = previous.timer
	}
	q.mu.Unlock()
	if replaced != nil {
		replaced.Stop()
	}
}

// setTimer sets a timer for a point in time, although clocks take only delays and may be stepped meanwhile.
func (q *Queue[K]) setTimer(at time.Time, ring func()) clock.Timer {
	for {
		before := q.group.clock.Now()
		timer := q.group.clock.AfterFunc(at.Sub(before), ring)
		after := q.group.clock.Now()
		if !at.After(after) {
			timer.Stop()
			ring()
			return timer
		}
		if after.Sub(before) < clockJump {
			return timer
		}
		timer.Stop()
	}
}

func (q *Queue[K]) ring(key K, rung *alarm) {
	q.mu.Lock()
	if q.alarms[key] == rung {
		delete(q.alarms, key)
	}
	q.mu.Unlock()
	q.Add(key)
}

// resetAlarms sets each alarm anew. That moves those for a time of day, and not those for a delay.
func (q *Queue[K]) resetAlarms() {
	for key, at := range q.stopAlarms() {
		q.AddAt(key, at)
	}
}

func (q *Queue[K]) stopAlarms() (stopped map[K]time.Time) {
	var timers []clock.Timer
	q.mu.Lock()
	stopped = make(map[K]time.Time, len(q.alarms))
	for key, alarm := range q.alarms {
		if stopped[key] = alarm.at; alarm.timer != nil {
			timers = append(timers, alarm.timer)
		}
	}
	clear(q.alarms)
	q.mu.Unlock()
	for _, timer := range timers {
		timer.Stop()
	}
	return stopped
}

func (q *Queue[K]) drain() {
	defer q.group.countWorkers(-1)
	for {
		key, ok := q.take()
		if !ok {
			return
		}
		err := q.run(key)
		if err != nil && q.group.ctx.Err() == nil {
			q.group.log.Debug("work failed and will be tried again", "queue", q.name, "key", key, "error", err)
		}
		q.finish(key, err)
	}
}

func (q *Queue[K]) take() (key K, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.order) == 0 && q.workers == 1 && len(q.spares) > 0 {
		if q.states[q.spares[0]] == spare {
			q.order = append(q.order, q.spares[0])
		}
		if q.spares = q.spares[1:]; len(q.spares) == 0 {
			q.spares = nil
		}
	}
	if len(q.order) == 0 || q.group.ctx.Err() != nil {
		q.workers--
		return key, false
	}
	key, q.order = q.order[0], q.order[1:]
	q.states[key] = running
	return key, true
}

func (q *Queue[K]) run(key K) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			q.group.log.Error("work panicked", "queue", q.name, "key", key, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return q.work(q.group.ctx, key)
}

func (q *Queue[K]) finish(key K, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.states[key] == runningStale {
		q.states[key] = waiting
		q.order = append(q.order, key)
	} else {
		delete(q.states, key)
	}
	if err != nil {
		q.group.retries.schedule(attempt{q, key}, func() { q.Add(key) })
		q.failing[key] = true
	} else if q.failing[key] {
		q.group.retries.forget(attempt{q, key})
		delete(q.failing, key)
	}
}
