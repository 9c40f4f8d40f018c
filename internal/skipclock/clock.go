// Package skipclock has a clock that runs like the real one, and can also skip ahead.
package skipclock

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/btree"
	"k8s.io/utils/clock"
)

// Clock is real time plus all that was skipped.
type Clock struct {
	skipped atomic.Int64

	mu     sync.Mutex
	timers *btree.BTreeG[*timer]
	made   int
	alarm  *time.Timer // for the first of timers
}

// New returns a clock that is ahead of the real one by the given duration.
func New(ahead time.Duration) *Clock {
	c := &Clock{timers: btree.NewG(8, func(a, b *timer) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.serial, b.serial)) < 0 })}
	c.skipped.Store(int64(ahead))
	c.alarm = time.AfterFunc(time.Hour, c.ring)
	c.alarm.Stop()
	return c
}

// Skipped is how far the clock is ahead of the real one.
func (c *Clock) Skipped() time.Duration { return time.Duration(c.skipped.Load()) }

// Now implements clock.PassiveClock.
func (c *Clock) Now() time.Time { return time.Now().Add(c.Skipped()) }

// Since implements clock.PassiveClock.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// AfterFunc calls f after a delay on this clock. It must neither wait nor use the clock's timers.
func (c *Clock) AfterFunc(delay time.Duration, f func()) clock.Timer {
	t := &timer{clock: c, f: f}
	t.Reset(delay)
	return t
}

// Skip moves on to the first timer that is due within limit, or else by limit, and returns how far it went. Every
// timer that is due by then has run.
func (c *Clock) Skip(limit time.Duration) time.Duration {
	c.mu.Lock()
	if first, ok := c.timers.Min(); ok {
		limit = min(limit, max(first.at.Sub(c.Now()), 0))
	}
	c.skipped.Add(int64(limit))
	c.mu.Unlock()
	c.ring()
	return limit
}

// ring holds the lock throughout, so that Skip cannot return while a timer that it made due is still on its way.
func (c *Clock) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for first, ok := c.timers.Min(); ok && !first.at.After(c.Now()); first, ok = c.timers.Min() {
		c.timers.Delete(first)
		first.f()
	}
	c.setAlarm()
}

func (c *Clock) setAlarm() {
	if first, ok := c.timers.Min(); ok {
		c.alarm.Reset(first.at.Sub(c.Now()))
	} else {
		c.alarm.Stop()
	}
}

type timer struct {
	clock  *Clock
	f      func()
	at     time.Time
	serial int
}

func (*timer) C() <-chan time.Time { return nil }

func (t *timer) Stop() bool {
	c := t.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	_, waiting := c.timers.Delete(t)
	c.setAlarm()
	return waiting
}

func (t *timer) Reset(delay time.Duration) bool {
	c := t.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	_, waiting := c.timers.Delete(t)
	c.made++
	t.at, t.serial = c.Now().Add(delay), c.made
	c.timers.ReplaceOrInsert(t)
	c.setAlarm()
	return waiting
}
