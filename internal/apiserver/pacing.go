package apiserver

import (
	"sync"
	"time"
)

const (
	flushInterval = 200 * time.Microsecond // the average that all watches together may keep up
	flushBurst    = 200 * flushInterval
	longestPause  = 50 * time.Millisecond
)

// flushPacer has busy watches send several events at once, because a flush costs both ends far more than an event.
// It holds back only a watch that has just flushed, and only while the server as a whole flushes very often.
type flushPacer struct {
	mu   sync.Mutex
	debt time.Duration
	last time.Time
}

// flushed returns how long the watch should now collect events.
func (p *flushPacer) flushed(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.After(p.last) {
		p.debt, p.last = max(p.debt-now.Sub(p.last), 0), now
	}
	p.debt = min(p.debt+flushInterval, flushBurst+longestPause)
	return max(p.debt-flushBurst, 0)
}
