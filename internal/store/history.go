package store

import (
	"fmt"
	"sort"
	"time"
)

// HistoryLimits bound the changes that one resource keeps for watches and for lists of the past. Each resource has
// its own, so that a busy one cannot push out a quiet one's.
type HistoryLimits struct {
	Events int
	Bytes  int // of the replaced objects, as encoded
	Age    time.Duration
}

// DefaultHistory keeps changes for as long as Kubernetes does between compactions.
var DefaultHistory = HistoryLimits{Events: 20000, Bytes: 32 << 20, Age: 5 * time.Minute}

// Event is one change. Old is nil for a creation, and Current for a deletion.
type Event struct {
	Revision     int64
	Old, Current *Entry
	at           time.Time
}

// ExpiredError means that history no longer reaches back to a revision.
type ExpiredError struct{ Asked, Oldest int64 }

func (e *ExpiredError) Error() string {
	return fmt.Sprintf("too old resource version: %d (%d)", e.Asked, e.Oldest)
}

type history struct {
	events []Event
	bytes  int
	floor  int64         // every change after this revision is in events
	grown  chan struct{} // closed by the next add; nil while nobody waits
}

func (h *history) add(event Event, limits HistoryLimits) {
	h.events = append(h.events, event)
	h.bytes += event.retained()
	for len(h.events) > 1 && (len(h.events) > limits.Events || h.bytes > limits.Bytes || event.at.Sub(h.events[0].at) > limits.Age) {
		h.floor = h.events[0].Revision
		h.bytes -= h.events[0].retained()
		h.events[0] = Event{}
		h.events = h.events[1:]
	}
	if h.grown != nil {
		close(h.grown)
		h.grown = nil
	}
}

// after returns the events after a revision. They are valid only while the store's lock is held.
func (h *history) after(revision int64) ([]Event, error) {
	if revision < h.floor {
		return nil, &ExpiredError{Asked: revision, Oldest: h.floor}
	}
	return h.events[sort.Search(len(h.events), func(i int) bool { return h.events[i].Revision > revision }):], nil
}

// retained is the size of what only history keeps alive.
func (e Event) retained() int {
	if e.Old == nil {
		return 0
	}
	return e.Old.size
}
