package store

import (
	"cmp"
	"hash/maphash"
	"sync/atomic"
	"unique"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Together these bound what is kept alive only as a model for others.
const (
	siblingSlots    = 256
	maxSiblingBytes = 16 << 10
)

var siblingSeed = maphash.MakeSeed()

// siblings holds the latest entry of each family: the objects of one kind with the same generateName.
type siblings [siblingSlots]atomic.Pointer[Entry]

func (s *siblings) slot(e *Entry) *atomic.Pointer[Entry] {
	type family struct {
		kind unique.Handle[schema.GroupVersionKind]
		stem string
	}
	return &s[maphash.Comparable(siblingSeed, family{e.kind, e.Object.GetGenerateName()})%siblingSlots]
}

// remember takes an entry that is complete.
func (s *siblings) remember(e *Entry) {
	if e.size <= maxSiblingBytes {
		s.slot(e).Store(e)
	}
}

// economize has an entry that nobody has seen yet share its memory with the one that it replaces, or else
// with a sibling. Those have a resourceVersion, so the part that stamp changes is never shared.
func (s *siblings) economize(fresh, old *Entry) {
	if like := cmp.Or(old, s.slot(fresh).Load()); like != nil {
		object.Share(fresh.Object, like.Object)
	}
}
