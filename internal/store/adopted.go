package store

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// RewriteAdopted stores each object that Options.Adopt has changed, and returns their number.
func (s *Store) RewriteAdopted() (int, error) {
	var rewritten atomic.Int64
	var writers errgroup.Group
	writers.SetLimit(bulkWriters)
	for resource, entries := range s.Contents().entries {
		for entry := range ascend(entries, "", "") {
			if object.IsCustom(entry.Object) || entry.Holds(entry.Object, entry.kind.Value()) {
				continue
			}
			writers.Go(func() error {
				_, err := s.Put(Write{
					Key:  Key{Resource: resource, Namespace: entry.Object.GetNamespace(), Name: entry.Object.GetName()},
					Kind: entry.kind.Value(), Object: entry.Object, Over: entry, Allocations: entry.allocations,
				})
				if err == nil {
					rewritten.Add(1)
				} else if errors.Is(err, ErrConflict) {
					return nil // the other write has done it
				}
				return err
			})
		}
	}
	err := writers.Wait()
	return int(rewritten.Load()), err
}
