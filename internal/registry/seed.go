package registry

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Fixed is one of the server's own objects.
type Fixed struct {
	Kind   *kinds.Kind
	Object object.Object
}

// Seed stores new objects with one disk sync, and takes them over. It skips admission, validation and field tracking,
// which would cost more than the rest of a start. So it is only for the server's own fixed objects, of kinds that
// need no Prepare or Allocate, and a test must send the same objects through Create.
func (r *Registry) Seed(objects []Fixed) error {
	now := metav1.NewTime(r.clock.Now())
	writes := make([]store.Write, len(objects))
	for i, fixed := range objects {
		obj := fixed.Object
		t := Target{Kind: fixed.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
		obj.SetUID(uuid.NewUUID())
		obj.SetCreationTimestamp(now)
		r.applyDefaults(t.Kind, obj)
		if t.Kind.SpecChanged != nil {
			obj.SetGeneration(1)
		}
		stored, err := t.Kind.ToStored(obj)
		if err != nil {
			return err
		}
		writes[i] = store.Write{Key: t.key(), Kind: storedKind(t.Kind), Object: stored}
	}
	return r.store.CreateAll(writes)
}
