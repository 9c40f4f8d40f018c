package store

import (
	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// collection is the objects of one resource.
type collection struct {
	entries     *btree.BTreeG[*Entry]
	indexes     map[*object.Index]index
	history     history
	subscribers []*Subscriber // replaced, never changed in place
}

// index maps a key to the entries that have it.
type index map[string]map[*Entry]struct{}

func newCollection(floor int64) *collection {
	return &collection{
		entries: btree.NewG(16, func(a, b *Entry) bool { return a.path < b.path }),
		indexes: map[*object.Index]index{},
		history: history{floor: floor},
	}
}

func (c *collection) replace(old, current *Entry) {
	if current != nil {
		c.entries.ReplaceOrInsert(current)
	} else {
		c.entries.Delete(old)
	}
	for definition, index := range c.indexes {
		if old != nil {
			index.remove(definition, old)
		}
		if current != nil {
			index.add(definition, current)
		}
	}
}

func (i index) add(definition *object.Index, entry *Entry) {
	for _, key := range definition.Keys(entry.Object) {
		if i[key] == nil {
			i[key] = map[*Entry]struct{}{}
		}
		i[key][entry] = struct{}{}
	}
}

func (i index) remove(definition *object.Index, entry *Entry) {
	for _, key := range definition.Keys(entry.Object) {
		if delete(i[key], entry); len(i[key]) == 0 {
			delete(i, key)
		}
	}
}

// List returns the current objects of a namespace, or of all for "", in order.
func (s *Store) List(resource schema.GroupResource, namespace string) []object.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.collections[resource]
	if c == nil {
		return nil
	}
	var objects []object.Object
	for entry := range ascend(c.entries, namespace, "") {
		objects = append(objects, entry.Object)
	}
	return objects
}

// Counts returns the number of objects of each resource that has been used.
func (s *Store) Counts() map[schema.GroupResource]int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	counts := make(map[schema.GroupResource]int, len(s.collections))
	for resource, c := range s.collections {
		counts[resource] = c.entries.Len()
	}
	return counts
}

// Lookup returns the current objects that have a key in an index, in no fixed order.
func (s *Store) Lookup(resource schema.GroupResource, definition *object.Index, key string) []object.Object {
	for {
		if objects, built := s.lookup(resource, definition, key); built {
			return objects
		}
		s.buildIndex(resource, definition)
	}
}

func (s *Store) lookup(resource schema.GroupResource, definition *object.Index, key string) (objects []object.Object, built bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.collections[resource]
	if c == nil {
		return nil, true
	}
	index, built := c.indexes[definition]
	objects = make([]object.Object, 0, len(index[key]))
	for entry := range index[key] {
		objects = append(objects, entry.Object)
	}
	return objects, built
}

func (s *Store) buildIndex(resource schema.GroupResource, definition *object.Index) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, built := s.collection(resource), index{}
	for entry := range ascend(c.entries, "", "") {
		built.add(definition, entry)
	}
	c.indexes[definition] = built
}
