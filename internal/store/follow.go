package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// followLimit is how long memory may take to reach a revision that the backend has.
	followLimit = 5 * time.Second
	// followPause keeps a backend that fails at once from being asked without end.
	followPause = 100 * time.Millisecond
)

// follower keeps a store's memory in step with a shared backend.
type follower struct {
	store   *Store
	backend SharedBackend
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	proposed sync.Map // by proposal, the *Entry of each write of this store that is under way
	heard    progress
	failure  atomic.Pointer[error] // why Follow last ended
	rounds   rounds
	contact  atomic.Pointer[contact]
}

// OpenShared loads the objects of a shared backend, and follows it until Close. The caller closes the backend, after
// the store.
func OpenShared(ctx context.Context, backend SharedBackend, options Options) (*Store, error) {
	s := newStore(options)
	f := &follower{store: s, backend: backend}
	f.heard.waiting, f.rounds.wanted = map[int64]chan struct{}{}, make(chan struct{}, 1)
	if err := f.load(ctx); err != nil {
		return nil, err
	}
	s.follower = f
	f.ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.contact.Store(newContact())
	f.running.Go(f.follow)
	f.running.Go(f.keepInTouch)
	return s, nil
}

func (f *follower) close() {
	f.stop()
	f.running.Wait()
}

func (f *follower) follow() {
	for f.ctx.Err() == nil {
		err := f.backend.Follow(f.ctx, f.apply)
		if errors.Is(err, ErrCompacted) {
			err = f.load(f.ctx)
		}
		if f.failure.Store(&err); err != nil {
			select {
			case <-time.After(followPause):
			case <-f.ctx.Done():
			}
		}
	}
}

func (f *follower) apply(record *Record) (err error) {
	p := &pending{record: *record, old: f.store.Get(record.Key)}
	switch {
	case record.Data != nil:
		if p.current, err = f.entryOf(record); err != nil {
			return err
		}
	case p.old == nil:
		return ErrCompacted // memory has lost step, and loading again cures that too
	default:
		p.record.Written = f.store.options.Now()
	}
	f.store.publish([]*pending{p})
	f.heard.advance(record.Revision)
	return nil
}

// proposal identifies a write by its content.
type proposal struct {
	key    Key
	digest [sha256.Size]byte
}

// entryOf does not decode again what this store has written.
func (f *follower) entryOf(record *Record) (*Entry, error) {
	if own, found := f.proposed.LoadAndDelete(proposal{record.Key, sha256.Sum256(record.Data)}); found {
		return own.(*Entry), nil
	}
	return f.store.loadEntry(record)
}

// await returns once memory has reached a revision, and subscribers have heard of it.
func (f *follower) await(revision int64) error {
	select {
	case <-f.heard.reached(revision):
		return nil
	case <-f.ctx.Done():
		return ErrClosed
	case <-time.After(followLimit):
	}
	if failure := f.failure.Load(); failure != nil && *failure != nil {
		return fmt.Errorf("its changes do not arrive: %w", *failure)
	}
	return errors.New("its changes do not arrive")
}

// load makes memory what the backend holds now. The steps in between are unknown, so history starts anew, which makes
// watchers list again, and subscribers are told of the difference.
func (f *follower) load(ctx context.Context) error {
	s := f.store
	gone := s.entries()
	var changes []*pending
	revision, err := f.backend.Load(ctx, func(record *Record) error {
		old := gone[record.Key]
		if old != nil && old.Revision == record.Revision {
			delete(gone, record.Key)
			return nil
		}
		current, err := s.loadEntry(record)
		if err != nil {
			return err
		}
		current.stamp(record.Revision)
		if old != nil && old.Object.GetUID() == current.Object.GetUID() {
			delete(gone, record.Key)
		} else {
			old = nil
		}
		changes = append(changes, &pending{record: Record{Key: record.Key, Revision: record.Revision}, old: old, current: current})
		return nil
	})
	if err != nil || revision == s.Revision() && len(changes)+len(gone) == 0 {
		return err
	}
	for key, old := range gone {
		changes = append(changes, &pending{record: Record{Key: key}, old: old})
	}
	slices.SortFunc(changes, func(a, b *pending) int { return cmp.Compare(a.record.Revision, b.record.Revision) }) // deletions first
	s.notifyMu.Lock()
	defer s.notifyMu.Unlock()
	notify(changes, s.leap(changes, revision))
	f.heard.advance(revision)
	return nil
}

func (s *Store) entries() map[Key]*Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	all := map[Key]*Entry{}
	for resource, c := range s.collections {
		for entry := range ascend(c.entries, "", "") {
			all[Key{Resource: resource, Namespace: entry.Object.GetNamespace(), Name: entry.Object.GetName()}] = entry
		}
	}
	return all
}

// leap applies changes as one step, and returns who must be told of each.
func (s *Store) leap(changes []*pending, revision int64) [][]*Subscriber {
	s.mu.Lock()
	defer s.mu.Unlock()
	// All that goes is removed first, since an allocation may have passed from one object to another.
	for _, p := range changes {
		if p.old != nil {
			s.replace(p.record.Key, p.old, nil)
		}
	}
	audiences := make([][]*Subscriber, len(changes))
	for i, p := range changes {
		if p.current != nil {
			s.replace(p.record.Key, nil, p.current)
		}
		audiences[i] = s.collections[p.record.Key.Resource].subscribers
	}
	s.revision, s.opened = revision, revision
	for _, c := range s.collections {
		if c.history.grown != nil {
			close(c.history.grown)
		}
		c.history = history{floor: revision}
	}
	return audiences
}
