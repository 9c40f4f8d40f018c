package custom

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// cleanUp deletes the objects of a definition, and returns its Terminating condition, which is false once none is
// left. Storage is nil if the definition was never served.
func (s *server) cleanUp(ctx context.Context, e *entry, storage *kinds.Kind) (condition, error) {
	if storage == nil {
		return newCondition(apiextensionsv1.Terminating, false, "NeverEstablished", "resource was never established"), nil
	}
	s.followObjects(ctx, e, storage)
	if _, err := s.Registry.DeleteCollection(ctx, registry.Target{Kind: storage}, registry.Query{}, metav1.DeleteOptions{}); err != nil {
		return newCondition(apiextensionsv1.Terminating, true, "InstanceDeletionFailed", fmt.Sprintf("could not issue all deletes: %v", err)), err
	}
	if s.Registry.Counts()[storage.StoredAs()] > 0 {
		return newCondition(apiextensionsv1.Terminating, true, "InstanceDeletionInProgress", "CustomResource deletion is in progress"), nil
	}
	return newCondition(apiextensionsv1.Terminating, false, "InstanceDeletionCompleted", "removed all instances"), nil
}

// followObjects queues a definition when the last of its objects goes, or a create that was under way lands.
func (s *server) followObjects(ctx context.Context, e *entry, storage *kinds.Kind) {
	s.mu.Lock()
	name, work := e.definition.Name, s.queue
	needless := e.stopFollowing != nil || s.entries[name] != e
	if !needless {
		ctx, e.stopFollowing = context.WithCancel(ctx)
	}
	s.mu.Unlock()
	if needless {
		return
	}
	s.Registry.Subscribe(ctx, storage, func(old, current object.Object) {
		if old == nil || current == nil && s.Registry.Counts()[storage.StoredAs()] == 0 {
			work.Add(name)
		}
	})
}
