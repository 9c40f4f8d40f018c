package skipclock

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimersRunAtTheirTimeWhetherItIsSkippedOrWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(24 * time.Hour)
		began := c.Now()
		var rang []time.Duration
		note := func() { rang = append(rang, c.Since(began)) }
		for _, delay := range []time.Duration{time.Hour, time.Minute, time.Minute, time.Second} {
			c.AfterFunc(delay, note)
		}
		if stopped := c.AfterFunc(30*time.Second, note); !stopped.Stop() || stopped.Stop() {
			t.Error("Stop must report true once")
		}
		time.Sleep(2 * time.Second)
		skips := []time.Duration{c.Skip(10 * time.Minute), c.Skip(10 * time.Minute)}
		if want := []time.Duration{58 * time.Second, 10 * time.Minute}; !slices.Equal(skips, want) {
			t.Errorf("skipped %v, want %v", skips, want)
		}
		time.Sleep(49 * time.Minute)
		synctest.Wait()
		if want := []time.Duration{time.Second, time.Minute, time.Minute, time.Hour}; !slices.Equal(rang, want) {
			t.Errorf("rang at %v, want %v", rang, want)
		}
	})
}
