// Package store holds a cluster's objects in memory, once each, decoded and immutable, over a backend that makes
// writes durable. Every object that it hands out is shared and must not be changed.
package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// MaxObjectBytes is the largest encoded object: etcd's default limit, so that what fits here fits in production.
const MaxObjectBytes = 1536 << 10

var (
	// ErrConflict means that the object is not at the revision that the write expected.
	ErrConflict = errors.New("the object has changed")
	// ErrAllocated means that another object holds one of the write's allocations.
	ErrAllocated = errors.New("an allocation is taken")
	// ErrTooLarge means that the object is over MaxObjectBytes.
	ErrTooLarge = errors.New("the object is too large")
	// ErrClosed means that the store was closed.
	ErrClosed = errors.New("the store is closed")
)

// Key names an object.
type Key struct {
	Resource  schema.GroupResource
	Namespace string
	Name      string
}

// Path orders the objects of one resource as etcd does.
func (k Key) Path() string { return k.Namespace + "/" + k.Name }

// Entry is an object at one revision.
type Entry struct {
	Object   object.Object
	Revision int64
	Written  time.Time

	path        string
	kind        unique.Handle[schema.GroupVersionKind] // empty for a custom resource
	allocations []string
	size        int
	digest      [sha256.Size]byte // of the encoding, which leaves out the resourceVersion
	seal        seal
}

// Path is the entry's position in a Snapshot.
func (e *Entry) Path() string { return e.path }

// Options configure a store.
type Options struct {
	// Backend keeps the data. Nil means memory only. The store closes it.
	Backend Backend
	// New returns an empty object of a built-in kind, or nil for an unknown one.
	New func(schema.GroupVersionKind) object.Object
	// Adopt, if set, may change each object of a built-in kind that is read from the backend.
	Adopt func(schema.GroupVersionKind, object.Object)
	// Now tells the time. Nil means time.Now.
	Now func() time.Time
	// History bounds each resource's history. The zero value means DefaultHistory.
	History HistoryLimits
	// KeepUnreadable lets Open set aside an object that it cannot read, where it would otherwise fail.
	KeepUnreadable bool
	// ContactChanged, if set, is told when a shared backend goes out of reach, and with nil when it is back.
	ContactChanged func(lost error)
}

// Store is safe for concurrent use.
type Store struct {
	options  Options
	follower *follower // nil unless the backend is shared

	queueMu sync.Mutex
	queue   []*pending
	turn    chan struct{} // held by the writer that commits a batch
	closed  bool          // guarded by turn

	failure  atomic.Pointer[error] // of the latest commit
	siblings siblings

	notifyMu sync.Mutex // keeps subscribers' calls in order; taken before mu

	mu          sync.RWMutex
	revision    int64
	opened      int64 // history starts here
	collections map[schema.GroupResource]*collection
	allocations map[string]Key
	unreadable  map[Key]unreadable
}

func newStore(options Options) *Store {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.History == (HistoryLimits{}) {
		options.History = DefaultHistory
	}
	return &Store{
		options: options, turn: make(chan struct{}, 1),
		collections: map[schema.GroupResource]*collection{}, allocations: map[string]Key{}, unreadable: map[Key]unreadable{},
	}
}

// Open loads the backend's objects. If that fails, the backend is closed with its data untouched.
func Open(options Options) (*Store, error) {
	if options.Backend == nil {
		options.Backend = InMemory(nil, 1)
	}
	s := newStore(options)
	l := loader{store: s}
	revision, err := options.Backend.Load(l.add)
	if err == nil {
		err = l.flush()
	}
	if err != nil {
		return nil, errors.Join(err, options.Backend.Close())
	}
	s.revision, s.opened = revision, revision
	for _, c := range s.collections {
		c.history.floor = revision
	}
	return s, nil
}

// Close waits for the commit in progress and refuses later writes. Reads go on working.
func (s *Store) Close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.closed {
		return nil
	}
	s.closed = true
	s.checkSeals()
	if s.Shared() {
		s.follower.close()
		return nil
	}
	return s.options.Backend.Close()
}

// Shared reports whether other stores write to the same backend.
func (s *Store) Shared() bool { return s.follower != nil }

// Health returns the error of the latest commit, such as a full disk, or why a shared backend is out of reach, or nil.
func (s *Store) Health() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return context.Cause(s.Contact())
}

// Revision is the revision of the latest visible write.
func (s *Store) Revision() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.revision
}

// Get returns an object's current entry, or nil.
func (s *Store) Get(key Key) *Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.get(key)
}

// Holder returns the object that holds an allocation.
func (s *Store) Holder(allocation string) (Key, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	key, held := s.allocations[allocation]
	return key, held
}

func (s *Store) get(key Key) *Entry {
	c := s.collections[key.Resource]
	if c == nil {
		return nil
	}
	entry, _ := c.entries.Get(&Entry{path: key.Path()})
	return entry
}

// collection needs mu held for writing.
func (s *Store) collection(resource schema.GroupResource) *collection {
	c := s.collections[resource]
	if c == nil {
		c = newCollection(s.opened)
		s.collections[resource] = c
	}
	return c
}

// replace needs mu held for writing. Either entry may be nil.
func (s *Store) replace(key Key, old, current *Entry) {
	if old != nil {
		old.checkSeal()
		for _, allocation := range old.allocations {
			delete(s.allocations, allocation)
		}
	}
	if current != nil {
		s.siblings.remember(current)
		for _, allocation := range current.allocations {
			s.allocations[allocation] = key
		}
	}
	s.collection(key.Resource).replace(old, current)
}

// stamp completes an entry before anyone else sees it.
func (e *Entry) stamp(revision int64) {
	e.Revision = revision
	e.Object.SetResourceVersion(strconv.FormatInt(revision, 10))
	e.setSeal()
}
