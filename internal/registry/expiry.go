package registry

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// sweepsPerLifetime bounds how often a resource is scanned, and so how late an object may go.
const sweepsPerLifetime = 60

// ExpireAfter removes each object of a kind that expires, once it has not been written for ttl, until ctx ends.
func (r *Registry) ExpireAfter(ctx context.Context, queues *queue.Group, ttl time.Duration) {
	var sweeps *queue.Queue[schema.GroupResource]
	sweeps = queue.New(queues, "expiry", 1, func(_ context.Context, resource schema.GroupResource) error {
		next, err := r.sweep(resource, ttl)
		if !next.IsZero() {
			sweeps.AddAfter(resource, max(next.Sub(r.clock.Now()), ttl/sweepsPerLifetime))
		}
		return err
	})
	for _, kind := range r.builtIn {
		if resource := kind.GroupResource(); kind.Expires && kind.Storage == nil {
			r.store.Subscribe(ctx, resource, func(_, current object.Object) {
				if current != nil {
					sweeps.AddAfter(resource, ttl)
				}
			})
			sweeps.Add(resource)
		}
	}
}

// sweep returns when the next object expires, or the zero time.
func (r *Registry) sweep(resource schema.GroupResource, ttl time.Duration) (next time.Time, err error) {
	snapshot, err := r.store.Snapshot(resource, 0)
	if err != nil {
		return next, err
	}
	var deleters errgroup.Group
	deleters.SetLimit(collectionDeleters)
	now := r.clock.Now()
	for entry := range snapshot.Entries("", "") {
		if expiry := entry.Written.Add(ttl); expiry.After(now) {
			if next.IsZero() || expiry.Before(next) {
				next = expiry
			}
			continue
		}
		deleters.Go(func() error {
			_, err := r.store.Delete(store.Key{Resource: resource, Namespace: entry.Object.GetNamespace(), Name: entry.Object.GetName()}, entry)
			return err
		})
	}
	return next, deleters.Wait()
}
