package store

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// unreadable is a record that was kept although it gave no object. Its name and its allocations stay taken.
type unreadable struct {
	cause       error
	revision    int64
	allocations []string
}

func (s *Store) setAside(record *Record, cause error) {
	s.unreadable[record.Key] = unreadable{cause, record.Revision, record.Allocations}
	for _, allocation := range record.Allocations {
		s.allocations[allocation] = record.Key
	}
}

// Unreadable returns why the object that has this key could not be loaded, or nil.
func (s *Store) Unreadable(key Key) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.unreadable[key].cause
}

// UnreadablePaths lists such objects in order. The empty resource and the empty namespace mean all.
func (s *Store) UnreadablePaths(resource schema.GroupResource, namespace string) (paths []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key := range s.unreadable {
		if (resource.Empty() || key.Resource == resource) && (namespace == "" || key.Namespace == namespace) {
			paths = append(paths, key.Resource.String()+" "+key.Path())
		}
	}
	slices.Sort(paths)
	return paths
}

// Discard deletes an unreadable object for good. Nobody is told, because nobody has seen it.
func (s *Store) Discard(key Key) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	lost, found := s.unreadable[key] // only the holder of the turn changes the map
	if !found {
		return ErrConflict
	}
	deletion := &pending{record: Record{Key: key, Replaces: lost.revision, Written: s.options.Now()}}
	if err := s.persist([]*pending{deletion}); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision = deletion.record.Revision
	delete(s.unreadable, key)
	for _, allocation := range lost.allocations {
		delete(s.allocations, allocation)
	}
	return nil
}
