package store

import (
	"maps"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Contents is every object of a store at one revision. It shares them with the store, so it costs almost nothing.
type Contents struct {
	Revision    int64
	entries     map[schema.GroupResource]*btree.BTreeG[*Entry]
	allocations map[string]Key
}

// Contents returns what the store holds now.
func (s *Store) Contents() *Contents {
	s.mu.Lock() // cloning a tree writes to it
	defer s.mu.Unlock()
	contents := &Contents{Revision: s.revision, entries: map[schema.GroupResource]*btree.BTreeG[*Entry]{}, allocations: maps.Clone(s.allocations)}
	for resource, c := range s.collections {
		if c.entries.Len() > 0 {
			contents.entries[resource] = c.entries.Clone()
		}
	}
	return contents
}

// Open turns the contents into a store in memory, with no history. They must not be used again.
func (c *Contents) Open(options Options) *Store {
	options.Backend = &memory{revision: c.Revision}
	s := newStore(options)
	s.revision, s.opened, s.allocations = c.Revision, c.Revision, c.allocations
	for resource, entries := range c.entries {
		s.collection(resource).entries = entries
	}
	return s
}

// Records encodes the objects as a backend would have got them.
func (c *Contents) Records() ([]*Record, error) {
	var records []*Record
	for resource, entries := range c.entries {
		for entry := range ascend(entries, "", "") {
			data, err := encode(entry.Object, entry.kind.Value())
			if err != nil {
				return nil, err
			}
			records = append(records, &Record{
				Key:      Key{Resource: resource, Namespace: entry.Object.GetNamespace(), Name: entry.Object.GetName()},
				Revision: entry.Revision, Written: entry.Written, Allocations: entry.allocations, Data: data,
			})
		}
	}
	return records, nil
}
