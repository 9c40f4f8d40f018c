package store

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Write creates or replaces one object.
type Write struct {
	Key    Key
	Kind   schema.GroupVersionKind
	Object object.Object // neither changed nor kept
	// Over is the entry that is replaced, which must still be current. Nil means that there must be none.
	Over *Entry
	// Allocations are names that no other object may hold. They are released when this one drops them or goes.
	Allocations []string
	// DryRun makes every check and stores nothing.
	DryRun     bool
	Conditions Conditions
}

type pending struct {
	record     Record
	conditions Conditions
	old        *Entry
	current    *Entry // nil for a deletion
	err        error
	done       chan struct{}
}

func (s *Store) prepare(write Write) (*pending, error) {
	data, err := encode(write.Object, write.Kind)
	if err != nil {
		return nil, err
	}
	if len(data) > MaxObjectBytes {
		return nil, ErrTooLarge
	}
	p := &pending{old: write.Over, conditions: write.Conditions, record: Record{Key: write.Key, Written: s.options.Now(), Allocations: write.Allocations, Data: data}}
	if p.current, err = s.newEntry(&p.record); err != nil {
		return nil, err
	}
	return p, nil
}

// Put returns the object as stored, once it is durable and visible. A write that changes nothing takes no revision.
func (s *Store) Put(write Write) (object.Object, error) {
	p, err := s.prepare(write)
	if err != nil {
		return nil, err
	}
	unchanged := p.old != nil && p.old.digest == p.current.digest
	if !unchanged && !write.DryRun {
		s.siblings.economize(p.current, p.old)
		if err := s.commit(p); err != nil {
			return nil, err
		}
		return p.current.Object, nil
	}
	if accepted := s.admit([]*pending{p}); len(accepted) == 0 {
		return nil, p.err
	}
	if p.old != nil {
		p.current.Object.SetResourceVersion(p.old.Object.GetResourceVersion())
	}
	return p.current.Object, nil
}

// Delete removes an entry, which must still be current. It returns the object with the deletion's revision.
func (s *Store) Delete(key Key, entry *Entry) (object.Object, error) {
	return s.DeleteIf(key, entry, Conditions{})
}

// DeleteIf is Delete under further conditions.
func (s *Store) DeleteIf(key Key, entry *Entry, conditions Conditions) (object.Object, error) {
	p := &pending{old: entry, conditions: conditions, record: Record{Key: key, Written: s.options.Now()}}
	if err := s.commit(p); err != nil {
		return nil, err
	}
	return At(entry.Object, p.record.Revision), nil
}

// At returns a shallow copy of an object with another resourceVersion.
func At(obj object.Object, revision int64) object.Object {
	obj = object.Shallow(obj)
	obj.SetResourceVersion(strconv.FormatInt(revision, 10))
	return obj
}

// commit is the group commit. Whichever writer gets the turn commits all that are waiting, with one sync.
func (s *Store) commit(p *pending) error {
	if s.Shared() {
		return s.swap(p) // each write needs a revision of its own, and so a transaction
	}
	p.done = make(chan struct{})
	s.queueMu.Lock()
	s.queue = append(s.queue, p)
	s.queueMu.Unlock()
	select {
	case <-p.done:
	case s.turn <- struct{}{}:
		s.commitWaiting()
	}
	return p.err
}

func (s *Store) commitWaiting() {
	s.queueMu.Lock()
	batch := s.queue
	s.queue = nil
	s.queueMu.Unlock()
	defer func() {
		for _, p := range batch {
			close(p.done)
		}
		<-s.turn
	}()

	accepted := s.admit(batch)
	if len(accepted) == 0 {
		return
	}
	if err := s.persist(accepted); err != nil {
		for _, p := range accepted {
			p.err = err
		}
		return
	}
	s.publish(accepted)
}

// admit returns the writes that conflict neither with the store nor with an earlier one, and fails the others.
func (s *Store) admit(batch []*pending) []*pending {
	s.mu.RLock()
	defer s.mu.RUnlock()
	accepted := make([]*pending, 0, len(batch))
	written, allocated := map[Key]bool{}, map[string]bool{}
	for _, p := range batch {
		key := p.record.Key
		if written[key] || s.get(key) != p.old || s.unreadable[key].cause != nil {
			p.err = ErrConflict
			continue
		}
		for _, allocation := range p.record.Allocations {
			if holder, held := s.allocations[allocation]; allocated[allocation] || held && holder != key {
				p.err = fmt.Errorf("%w: %s", ErrAllocated, allocation)
			}
		}
		if p.err != nil {
			continue
		}
		written[key] = true
		for _, allocation := range p.record.Allocations {
			allocated[allocation] = true
		}
		accepted = append(accepted, p)
	}
	return accepted
}

func (s *Store) persist(batch []*pending) error {
	if s.closed {
		return ErrClosed
	}
	records := make([]*Record, len(batch))
	for i, p := range batch {
		if p.old != nil {
			p.record.Replaces = p.old.Revision
		}
		records[i] = &p.record
	}
	err := s.options.Backend.Commit(records)
	s.failure.Store(&err)
	return err
}

// publish makes durable writes visible. Subscribers hear of them before the writers return.
func (s *Store) publish(batch []*pending) {
	for _, p := range batch {
		if p.current != nil {
			p.current.stamp(p.record.Revision)
		}
	}
	s.notifyMu.Lock()
	defer s.notifyMu.Unlock()
	notify(batch, s.apply(batch))
}

func notify(batch []*pending, audiences [][]*Subscriber) {
	for i, subscribers := range audiences {
		for _, subscriber := range subscribers {
			(*subscriber)(batch[i].old.object(), batch[i].current.object())
		}
	}
}

// apply returns who must be told of each write.
func (s *Store) apply(batch []*pending) [][]*Subscriber {
	s.mu.Lock()
	defer s.mu.Unlock()
	audiences := make([][]*Subscriber, len(batch))
	for i, p := range batch {
		s.replace(p.record.Key, p.old, p.current)
		s.revision = p.record.Revision
		c := s.collections[p.record.Key.Resource]
		c.history.add(Event{Revision: s.revision, Old: p.old, Current: p.current, at: p.record.Written}, s.options.History)
		audiences[i] = c.subscribers
	}
	return audiences
}

func (e *Entry) object() object.Object {
	if e == nil {
		return nil
	}
	return e.Object
}
