package store

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// contactInterval is how often an idle store makes sure that it is in touch. A broken link sends no word.
const contactInterval = time.Second

// CatchUp returns once memory holds every write that any server had acknowledged before the call. It fails with
// ErrCutOff. A subscriber must not call it.
func (s *Store) CatchUp(ctx context.Context) error {
	f := s.follower
	if f == nil {
		return nil
	}
	if err := f.usable(); err != nil {
		return err
	}
	next, contact := f.rounds.join(), f.contact.Load()
	select {
	case <-next.done:
		return next.err
	case <-contact.Done():
		return context.Cause(contact)
	case <-f.ctx.Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Contact returns a context that ends when the store is cut off from a shared backend, with that as its cause.
func (s *Store) Contact() context.Context {
	if s.follower == nil {
		return context.Background()
	}
	return s.follower.contact.Load()
}

// contact is one stretch of being in touch.
type contact struct {
	context.Context
	lose context.CancelCauseFunc
}

func newContact() *contact {
	ctx, lose := context.WithCancelCause(context.Background())
	return &contact{ctx, lose}
}

// usable fails at once while the backend is known to be out of reach.
func (f *follower) usable() error {
	if f.ctx.Err() != nil {
		return ErrClosed
	}
	return context.Cause(f.contact.Load())
}

// round is one question to the backend, shared by all who came before it was asked.
type round struct {
	done chan struct{}
	err  error
}

type rounds struct {
	wanted chan struct{}

	mu   sync.Mutex
	next *round
}

func (r *rounds) join() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &round{done: make(chan struct{})}
		select {
		case r.wanted <- struct{}{}:
		default:
		}
	}
	return r.next
}

// begin returns the round that callers have joined, or nil.
func (r *rounds) begin() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	begun := r.next
	r.next = nil
	return begun
}

func (f *follower) keepInTouch() {
	for {
		select {
		case <-f.rounds.wanted:
		case <-time.After(contactInterval):
		case <-f.ctx.Done():
			return
		}
		begun := f.rounds.begin()
		revision, err := f.backend.Latest(f.ctx)
		if err == nil {
			err = f.await(revision)
		}
		if f.ctx.Err() != nil {
			return
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrCutOff, err)
		}
		if f.noteContact(err); begun != nil {
			begun.err = err
			close(begun.done)
		}
	}
}

func (f *follower) noteContact(err error) {
	current := f.contact.Load()
	if inTouch := err == nil; inTouch == (current.Err() == nil) {
		return
	}
	if err == nil {
		f.contact.Store(newContact())
	} else {
		current.lose(err)
	}
	if report := f.store.options.ContactChanged; report != nil {
		report(err)
	}
}
