package queue

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"
)

// newGroup needs a synctest bubble, in which real time is simulated too.
func newGroup(t *testing.T) (*Group, *testingclock.FakeClock) {
	workload := testingclock.NewFakeClock(time.Now())
	return NewGroup(t.Context(), workload, slog.New(slog.DiscardHandler)), workload
}

func counting(runs *atomic.Int32) func(context.Context, string) error {
	return func(context.Context, string) error {
		runs.Add(1)
		return nil
	}
}

func expectRuns(t *testing.T, runs *atomic.Int32, want int32) {
	t.Helper()
	synctest.Wait()
	if got := runs.Load(); got != want {
		t.Fatalf("work ran %d times, want %d", got, want)
	}
}

func TestAKeyAddedWhileItRunsRunsOnceMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, _ := newGroup(t)
		var runs atomic.Int32
		proceed := make(chan struct{})
		q := New(group, "test", 4, func(context.Context, string) error {
			runs.Add(1)
			<-proceed
			return nil
		})
		q.Add("a")
		expectRuns(t, &runs, 1)
		q.Add("a")
		q.Add("a")
		expectRuns(t, &runs, 1)
		select {
		case <-group.Idle():
			t.Fatal("the group is idle while work runs")
		default:
		}
		close(proceed)
		<-group.Idle()
		expectRuns(t, &runs, 2)
	})
}

func TestWorkersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, _ := newGroup(t)
		var runs atomic.Int32
		proceed := make(chan struct{})
		q := New(group, "test", 3, func(context.Context, int) error {
			runs.Add(1)
			<-proceed
			return nil
		})
		for key := range 10 {
			q.Add(key)
		}
		expectRuns(t, &runs, 3)
		close(proceed)
		expectRuns(t, &runs, 10)
	})
}

func TestOnlyTheEarliestDeadlineIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, workload := newGroup(t)
		var runs atomic.Int32
		q := New(group, "test", 1, counting(&runs))
		q.AddAfter("a", time.Hour)
		q.AddAfter("a", time.Minute)
		q.AddAfter("a", 2*time.Minute)
		workload.Step(59 * time.Second)
		expectRuns(t, &runs, 0)
		workload.Step(time.Second)
		expectRuns(t, &runs, 1)
		workload.Step(2 * time.Hour)
		expectRuns(t, &runs, 1)
	})
}

// jumpingClock is stepped just before its first timer is set.
type jumpingClock struct {
	*testingclock.FakeClock
	jump time.Duration
}

func (c *jumpingClock) AfterFunc(delay time.Duration, f func()) clock.Timer {
	c.Step(c.jump)
	c.jump = 0
	return c.FakeClock.AfterFunc(delay, f)
}

func TestADeadlineHoldsWhenTheClockJumpsMeanwhile(t *testing.T) {
	for _, jump := range []time.Duration{20 * time.Second, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			workload := &jumpingClock{FakeClock: testingclock.NewFakeClock(time.Now()), jump: jump}
			var runs atomic.Int32
			New(NewGroup(t.Context(), workload, slog.New(slog.DiscardHandler)), "test", 1, counting(&runs)).AddAfter("a", time.Minute)
			workload.Step(time.Minute - jump)
			expectRuns(t, &runs, 1)
		})
	}
}

func TestRealTimeIgnoresTheWorkloadClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, workload := newGroup(t)
		var runs atomic.Int32
		New(group.RealTime(), "test", 1, counting(&runs)).AddAfter("a", time.Minute)
		workload.Step(time.Hour)
		expectRuns(t, &runs, 0)
		time.Sleep(time.Minute)
		expectRuns(t, &runs, 1)
	})
}

func TestFailuresAndPanicsAreRetriedWhileTheWorkloadClockStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, _ := newGroup(t)
		var at []time.Duration
		began, done := time.Now(), make(chan struct{})
		New(group, "test", 1, func(context.Context, string) error {
			switch at = append(at, time.Since(began)); len(at) {
			case 2:
				panic("broken")
			case 4:
				close(done)
				return nil
			}
			return errors.New("refused")
		}).Add("a")
		<-done
		if want := []time.Duration{0, firstRetry, 3 * firstRetry, 7 * firstRetry}; !slices.Equal(at, want) {
			t.Errorf("work ran at %v, want %v", at, want)
		}
	})
}

func TestNothingRunsAfterTheGroupEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		workload := testingclock.NewFakeClock(time.Now())
		var runs atomic.Int32
		q := New(NewGroup(ctx, workload, slog.New(slog.DiscardHandler)), "test", 1, counting(&runs))
		q.AddAfter("a", time.Minute)
		cancel()
		q.Add("b")
		expectRuns(t, &runs, 0)
		if workload.HasWaiters() {
			t.Error("a timer is left")
		}
	})
}

func TestBackgroundWorkGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, _ := newGroup(t)
		var runs atomic.Int32
		urgentDone, backgroundDone := make(chan struct{}), make(chan struct{})
		New(group, "urgent", 1, func(context.Context, int) error {
			<-urgentDone
			return nil
		}).Add(0)
		q := New(group.Background(), "background", 5, func(context.Context, int) error {
			group.GiveWay(func() {
				runs.Add(1)
				<-backgroundDone
			})
			return nil
		})
		for key := range 5 {
			q.Add(key)
		}
		expectRuns(t, &runs, 1)
		close(urgentDone)
		expectRuns(t, &runs, 5)
		close(backgroundDone)
	})
}

func TestIdleWaitsForEarlyRetriesAndRetryNowEndsALongBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, _ := newGroup(t)
		var runs atomic.Int32
		var cured atomic.Bool
		New(group, "test", 1, func(context.Context, string) error {
			if runs.Add(1); cured.Load() {
				return nil
			}
			return errors.New("refused")
		}).Add("a")
		<-group.Idle()
		expectRuns(t, &runs, passingFailures+1)

		time.Sleep(time.Hour)
		before := runs.Load()
		cured.Store(true)
		group.RetryNow()
		<-group.Idle()
		expectRuns(t, &runs, before+1)
		time.Sleep(time.Hour)
		expectRuns(t, &runs, before+1)
	})
}

func TestBackgroundWorkIsBoundedWhenNothingElseRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, _ := newGroup(t)
		var runs atomic.Int32
		done := make(chan struct{})
		for range 3 * backgroundPlaces {
			go group.GiveWay(func() {
				runs.Add(1)
				<-done
			})
		}
		expectRuns(t, &runs, backgroundPlaces)
		close(done)
		expectRuns(t, &runs, 3*backgroundPlaces)
	})
}

func TestSpareKeysRunAloneAndAfterTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, _ := newGroup(t)
		began := make(chan string, 10)
		ends := map[string]chan struct{}{"a": make(chan struct{}), "b": make(chan struct{}), "c": make(chan struct{})}
		q := New(group, "test", 5, func(_ context.Context, key string) error {
			began <- key
			<-ends[key]
			return nil
		})
		expectBegun := func(want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(began) > 0 {
				got = append(got, <-began)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%q began, want %q", got, want)
			}
		}
		q.AddSpare("a")
		q.AddSpare("b")
		q.AddSpare("c")
		expectBegun("a")
		q.Add("b")
		expectBegun("b")
		close(ends["a"])
		expectBegun()
		close(ends["b"])
		expectBegun("c")
		close(ends["c"])
		<-group.Idle()
		expectBegun()
	})
}
