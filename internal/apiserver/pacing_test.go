package apiserver

import (
	"testing"
	"time"
)

func TestOnlyAFloodOfFlushesIsPaced(t *testing.T) {
	var pacer flushPacer
	now := time.Now()
	for range 10000 {
		if now = now.Add(flushInterval); pacer.flushed(now) != 0 {
			t.Fatal("a steady rate was held back")
		}
	}
	var pause time.Duration
	for range 10000 {
		pause = pacer.flushed(now)
	}
	if pause != longestPause {
		t.Errorf("a flood pauses for %s, want %s", pause, longestPause)
	}
	if pause = pacer.flushed(now.Add(2 * longestPause)); pause != 0 {
		t.Errorf("after the flood there is still a pause of %s", pause)
	}
}
