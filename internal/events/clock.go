package events

import (
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// distinctClock never gives the same time twice, because events are named for their time. That holds on a workload
// clock that stands still, too. The random offset, of under a millisecond, tells one recorder from another.
type distinctClock struct {
	clock.PassiveClock
	offset time.Duration

	mu   sync.Mutex
	last time.Time
}

func newDistinctClock(base clock.PassiveClock) *distinctClock {
	return &distinctClock{PassiveClock: base, offset: rand.N(time.Millisecond)}
}

func (c *distinctClock) Now() time.Time {
	now := c.PassiveClock.Now().Add(c.offset)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !now.After(c.last) {
		now = c.last.Add(time.Nanosecond)
	}
	c.last = now
	return now
}
