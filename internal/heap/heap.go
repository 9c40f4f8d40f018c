// Package heap fits Go's garbage collector to a server that works in bursts. Its settings are the whole process's, so
// only the program uses it.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// burstRoom is the garbage that a small heap may gather in a burst, which spares it many collections a second.
	burstRoom = 48 << 20
	// A heap beyond largeHeap grows by half between collections, where a smaller one doubles.
	largeHeap      = 256 << 20
	loadingPercent = 150
	// A burst is over once a whole lull passes with less than lullBytes allocated.
	lull      = time.Second
	lullBytes = 2 << 20
)

// Tune lasts as long as the process. It does nothing if the user has set GOGC. Until loaded is called, a large heap
// is collected less often, since most of what is read then stays.
func Tune() (loaded func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	t := &tuner{loading: true}
	t.beginBurst()
	t.collected(struct{}{})
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.loading = false
	}
}

type tuner struct {
	mu       sync.Mutex
	loading  bool
	bursting bool
	previous time.Time // of the latest collection
}

func read(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func live() uint64      { return read("/gc/heap/live:bytes") }
func allocated() uint64 { return read("/gc/heap/allocs:bytes") }

func percentFor(live uint64, bursting bool) int {
	const least = 4 << 20 // the runtime reckons with no smaller heap
	room := live
	if live > largeHeap {
		room = max(largeHeap, live/2)
	} else if bursting {
		room = max(live, burstRoom)
	}
	return int(100 * max(room, least) / max(live, least))
}

// collected runs after each collection.
func (t *tuner) collected(struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.bursting && time.Since(t.previous) < lull {
		t.beginBurst()
	}
	t.previous = time.Now()
	percent := percentFor(live(), t.bursting)
	if t.loading {
		percent = max(percent, loadingPercent)
	}
	debug.SetGCPercent(percent)
	runtime.AddCleanup(new(*byte), t.collected, struct{}{})
}

func (t *tuner) beginBurst() {
	t.bursting = true
	go func() {
		for before := uint64(0); allocated()-before >= lullBytes || before == 0; time.Sleep(lull) {
			before = allocated()
		}
		t.endBurst()
	}()
}

// endBurst gives memory back, unless the collection for that would cost more than it is worth.
func (t *tuner) endBurst() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bursting, t.previous = false, time.Time{}
	debug.SetGCPercent(percentFor(live(), false))
	if live() < largeHeap {
		debug.FreeOSMemory()
	}
}
