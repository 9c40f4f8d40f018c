//go:build invariants

package store_test

import (
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

func TestChangingAStoredObjectIsCaught(t *testing.T) {
	s := open(t, "", store.Options{})
	set(t, s, key("a", "x"), "1").SetLabels(map[string]string{"changed": "in place"})
	defer func() {
		if recover() == nil {
			t.Error("the store closed without complaint")
		}
	}()
	s.Close()
}
