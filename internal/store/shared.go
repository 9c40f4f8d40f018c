package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// bulkWriters is how many writes of one CreateAll go to a shared backend at once.
const bulkWriters = 32

var (
	// ErrOvertaken means that another store wrote something that the write depends on. This store has seen it by now.
	ErrOvertaken = errors.New("another server wrote first")
	// ErrDeposed means that the write's term is over.
	ErrDeposed = errors.New("this server no longer leads")
	// ErrCutOff means that the shared backend is out of reach, and that nothing was written.
	ErrCutOff = errors.New("this server is cut off from etcd")
	// ErrUncertain means that the write was sent, and may or may not have been stored.
	ErrUncertain = errors.New("the write may or may not have been stored")
	// ErrCompacted means that a shared backend no longer has the changes that were asked for.
	ErrCompacted = errors.New("the changes have been compacted")
)

// SharedBackend is a backend that the stores of other servers write to as well. Memory follows it, and it decides
// which of two writes wins. Load and Follow are never called at once. The methods bound their own waiting.
type SharedBackend interface {
	// Load visits the record of every live object, and returns the revision of the latest write.
	Load(ctx context.Context, visit func(*Record) error) (revision int64, err error)
	// Follow reports, in order, each write after those that it or Load has reported, until something fails. After
	// ErrCompacted, Load must be called again.
	Follow(ctx context.Context, report func(*Record) error) error
	// Latest returns a revision that covers every write that was acknowledged before the call.
	Latest(ctx context.Context) (revision int64, err error)
	// Swap makes a write if all that it expects still holds. It returns the write's revision, or else the latest.
	Swap(ctx context.Context, swap *Swap) (revision int64, made bool, err error)
	// Resign ends a term. Later swaps under it fail with ErrDeposed.
	Resign(term int64)
}

// Conditions tie a write to more than its object. Only a shared backend checks them: a store that is alone has
// nobody to be overtaken or deposed by.
type Conditions struct {
	// Term, unless it is zero, is the leadership that must still last.
	Term int64
	// Turn, unless it is empty, is a name under which no other write may have been made after the revision Since.
	Turn  string
	Since int64
}

// Swap is a write to a shared backend. It expects the object to be at the revision Replaces.
type Swap struct {
	Record
	Conditions
	// Takes are allocations that must be free, as they were at the revision FreeAt. Releases are given up.
	Takes, Releases []string
	FreeAt          int64
}

// swap returns once the write has come back through Follow, like that of any other server.
func (s *Store) swap(p *pending) error {
	err := s.trySwap(p)
	// A leader that took the write for failed could give a device or a range out again, and the write still arrive.
	// The next leader knows: by then it has been made, or never will be.
	if term := p.conditions.Term; term != 0 && errors.Is(err, ErrUncertain) {
		s.follower.backend.Resign(term)
	}
	return err
}

func (s *Store) trySwap(p *pending) error {
	f := s.follower
	if err := f.usable(); err != nil {
		return err
	}
	freeAt := s.Revision()
	if len(s.admit([]*pending{p})) == 0 {
		return p.err
	}
	var held []string
	if p.old != nil {
		p.record.Replaces, held = p.old.Revision, p.old.allocations
	}
	if p.current != nil {
		proposed := proposal{p.record.Key, p.current.digest}
		f.proposed.Store(proposed, p.current)
		defer f.proposed.CompareAndDelete(proposed, p.current)
	}
	revision, made, err := f.backend.Swap(f.ctx, &Swap{
		Record: p.record, Conditions: p.conditions,
		Takes: without(p.record.Allocations, held), Releases: without(held, p.record.Allocations), FreeAt: freeAt,
	})
	if err != nil {
		return err
	}
	switch err := f.await(revision); {
	case err != nil && made:
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrCutOff, err)
	case made:
		if p.record.Revision = revision; p.current != nil && p.current.Revision != revision { // memory got it by a Load
			p.current = &Entry{Object: At(p.current.Object, revision)}
		}
		return nil
	case len(s.admit([]*pending{p})) == 0:
		return p.err
	}
	return ErrOvertaken
}

// swapAll passes over the objects that another server has created meanwhile.
func (s *Store) swapAll(creations []*pending) error {
	var writers errgroup.Group
	writers.SetLimit(bulkWriters)
	for _, p := range creations {
		writers.Go(func() error {
			if err := s.swap(p); !errors.Is(err, ErrConflict) {
				return err
			}
			return nil
		})
	}
	return writers.Wait()
}

func without(names, others []string) []string {
	rest := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
	slices.Sort(rest)
	return slices.Compact(rest)
}
