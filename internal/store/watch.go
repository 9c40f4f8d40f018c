package store

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// maxEventsPerPoll bounds what a stalled watcher keeps alive.
const maxEventsPerPoll = 256

// Watcher is a position in a resource's history. Writers do not know of it, so it cannot slow them, and it needs
// no closing. One that falls behind the history is cut off.
type Watcher struct {
	store    *Store
	resource schema.GroupResource
	revision int64
}

// Watch returns a watcher of the changes after a revision.
func (s *Store) Watch(resource schema.GroupResource, after int64) *Watcher {
	return &Watcher{store: s, resource: resource, revision: after}
}

// Revision is the revision up to which Poll has returned every change.
func (w *Watcher) Revision() int64 { return w.revision }

// Poll returns the next changes, in order. If there are none, it returns a channel that closes when there may be.
// It fails with an ExpiredError.
func (w *Watcher) Poll() ([]Event, <-chan struct{}, error) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	history := &w.store.collection(w.resource).history
	events, err := history.after(w.revision)
	if err != nil {
		return nil, nil, err
	}
	if len(events) == 0 {
		w.revision = max(w.revision, w.store.revision)
		if history.grown == nil {
			history.grown = make(chan struct{})
		}
		return nil, history.grown, nil
	}
	events = slices.Clone(events[:min(len(events), maxEventsPerPoll)])
	w.revision = events[len(events)-1].Revision
	return events, nil, nil
}

// Subscriber is called as part of each commit, so it must not write, subscribe or wait. It may read.
// Old is nil for a creation, and current for a deletion.
type Subscriber func(old, current object.Object)

// Subscribe reports every current object as a creation before it returns, and then each change until ctx ends.
func (s *Store) Subscribe(ctx context.Context, resource schema.GroupResource, subscriber Subscriber) {
	s.notifyMu.Lock()
	defer s.notifyMu.Unlock()
	s.editSubscribers(resource, func(all []*Subscriber) []*Subscriber { return append(all, &subscriber) })
	context.AfterFunc(ctx, func() {
		s.editSubscribers(resource, func(all []*Subscriber) []*Subscriber {
			return slices.DeleteFunc(all, func(other *Subscriber) bool { return other == &subscriber })
		})
	})
	for _, obj := range s.List(resource, "") {
		subscriber(nil, obj)
	}
}

func (s *Store) editSubscribers(resource schema.GroupResource, edit func([]*Subscriber) []*Subscriber) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.collection(resource)
	c.subscribers = edit(slices.Clone(c.subscribers))
}
