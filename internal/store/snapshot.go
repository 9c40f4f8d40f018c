package store

import (
	"iter"
	"slices"
	"strings"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Snapshot is one resource as it was at one revision. Reading it blocks no writer.
type Snapshot struct {
	Revision int64
	entries  *btree.BTreeG[*Entry]
}

// Snapshot returns a resource at a revision that is not in the future, or at the latest for 0. It fails with an
// ExpiredError.
func (s *Store) Snapshot(resource schema.GroupResource, revision int64) (*Snapshot, error) {
	s.mu.Lock()
	if revision == 0 {
		revision = s.revision
	}
	c := s.collection(resource)
	later, err := c.history.after(revision)
	later, entries := slices.Clone(later), c.entries.Clone()
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	for _, event := range slices.Backward(later) {
		if event.Old != nil {
			entries.ReplaceOrInsert(event.Old)
		} else {
			entries.Delete(event.Current)
		}
	}
	return &Snapshot{Revision: revision, entries: entries}, nil
}

// Entries yields, in order, the entries of a namespace (or all, for "") whose path is not before from.
func (s *Snapshot) Entries(namespace, from string) iter.Seq[*Entry] {
	return ascend(s.entries, namespace, from)
}

func ascend(entries *btree.BTreeG[*Entry], namespace, from string) iter.Seq[*Entry] {
	prefix := ""
	if namespace != "" {
		prefix = namespace + "/"
	}
	return func(yield func(*Entry) bool) {
		entries.AscendGreaterOrEqual(&Entry{path: max(prefix, from)}, func(entry *Entry) bool {
			return strings.HasPrefix(entry.path, prefix) && yield(entry)
		})
	}
}
