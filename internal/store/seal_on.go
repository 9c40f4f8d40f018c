//go:build invariants

package store

import (
	"fmt"
	"reflect"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// ChecksInvariants is set by the invariants build tag, under which shortcuts are checked against the long way.
const ChecksInvariants = true

// seal is a private copy of a stored object, against which the shared one is checked when it is replaced and
// when the store closes.
type seal struct{ original object.Object }

func (e *Entry) setSeal() { e.seal.original = object.Copy(e.Object) }

func (e *Entry) checkSeal() {
	if reflect.DeepEqual(e.seal.original, e.Object) || apiequality.Semantic.DeepEqual(e.seal.original, e.Object) {
		return
	}
	panic(fmt.Sprintf("stored %T %s was changed in place:\n%s", e.Object, e.path, diff.Diff(e.seal.original, e.Object)))
}

func (s *Store) checkSeals() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, c := range s.collections {
		for entry := range ascend(c.entries, "", "") {
			entry.checkSeal()
		}
		for _, event := range c.history.events {
			if event.Old != nil {
				event.Old.checkSeal()
			}
		}
	}
}
