package parallel

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowStartTriesARefusedWriteOnce(t *testing.T) {
	refused := errors.New("refused")
	var calls atomic.Int32
	err := SlowStart(500, func(int) error {
		calls.Add(1)
		return refused
	})
	if !errors.Is(err, refused) || calls.Load() != 1 {
		t.Errorf("got %v after %d calls, want the refusal after one", err, calls.Load())
	}
}

func TestSlowStartSoonWritesManyAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written, began := make([]int, 500), time.Now()
		err := SlowStart(len(written), func(i int) error {
			time.Sleep(time.Second)
			written[i]++
			return nil
		})
		if err != nil || slices.Min(written) != 1 || slices.Max(written) != 1 {
			t.Fatalf("not every write ran exactly once: %v", err)
		}
		// 1, 4, 16 and 64, and then 128 at a time.
		if rounds := time.Since(began) / time.Second; rounds != 8 {
			t.Errorf("the writes took %d rounds, want 8", rounds)
		}
	})
}

func TestEachGoesOnAfterAPanic(t *testing.T) {
	var calls atomic.Int32
	err := Each(make([]int, 300), func(int) error {
		if calls.Add(1) == 1 {
			panic("broken")
		}
		return nil
	})
	if err == nil || calls.Load() != 300 {
		t.Errorf("got %v after %d calls, want an error after 300", err, calls.Load())
	}
}
