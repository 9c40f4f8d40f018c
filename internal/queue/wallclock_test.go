package queue

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
)

// settableClock is like a machine's: setting it moves no timer.
type settableClock struct {
	clock.RealClock
	offset atomic.Int64
}

func (c *settableClock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

func TestDeadlinesFollowAClockThatLeapsAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var machine settableClock
		var runs atomic.Int32
		q := New(NewGroup(t.Context(), &machine, slog.New(slog.DiscardHandler)), "test", 1, counting(&runs))
		q.AddAt("passed", machine.Now().Add(time.Hour))
		q.AddAt("nearer", machine.Now().Add(9*time.Hour))
		machine.offset.Add(int64(8 * time.Hour))
		time.Sleep(wallClockInterval)
		expectRuns(t, &runs, 1)
		time.Sleep(time.Hour - wallClockInterval - time.Second)
		expectRuns(t, &runs, 1)
		time.Sleep(time.Second)
		expectRuns(t, &runs, 2)
		time.Sleep(24 * time.Hour)
		expectRuns(t, &runs, 2)
	})
}
