// Package bootstrap makes the objects that every cluster starts with, and makes them again if they are deleted.
package bootstrap

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// Object is one object that a cluster must have.
type Object struct {
	Resource client.Resource
	// Wanted is created if it is missing.
	Wanted client.Object
	// Repair, if set, returns a changed copy of an existing object, or nil to leave it as it is.
	Repair func(existing client.Object) client.Object
}

type key struct {
	resource        client.Resource
	namespace, name string
}

// Keep returns once all objects exist, and goes on restoring them until ctx ends. It leaves out those whose API is
// turned off. The objects must not depend on each other: they are written at once, so that they share disk syncs.
func Keep(ctx context.Context, c client.Interface, queues *queue.Group, objects []Object) error {
	wanted := map[key]Object{}
	repairs := queue.New(queues, "bootstrap", 1, func(ctx context.Context, k key) error { return ensure(ctx, c, wanted[k]) })
	served := map[client.Resource]bool{}
	for _, o := range objects {
		wanted[key{o.Resource, o.Wanted.GetNamespace(), o.Wanted.GetName()}] = o
		served[o.Resource] = true
	}
	for resource := range served {
		err := c.Subscribe(ctx, resource, func(old, _ client.Object) {
			if old == nil {
				return
			}
			if k := (key{resource, old.GetNamespace(), old.GetName()}); wanted[k].Wanted != nil {
				repairs.Add(k)
			}
		})
		if served[resource] = err == nil; err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	var writers errgroup.Group
	for k, o := range wanted {
		if !served[k.resource] {
			continue
		}
		writers.Go(func() error {
			err := ensure(ctx, c, o)
			if apierrors.IsInternalError(err) {
				return fmt.Errorf("cannot create %s %s: %w", k.resource.Kind, k.name, err)
			}
			if err != nil {
				repairs.Add(k) // a user's webhook or policy must not keep the server from starting
			}
			return nil
		})
	}
	return writers.Wait()
}

// Create is Keep for one moment, and leaves the objects that exist as they are.
func Create(ctx context.Context, c client.Interface, queues *queue.Group, objects []Object) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unrepaired := make([]Object, len(objects))
	for i, o := range objects {
		unrepaired[i] = Object{Resource: o.Resource, Wanted: o.Wanted}
	}
	return Keep(ctx, c, queues.Until(ctx), unrepaired)
}

func ensure(ctx context.Context, c client.Interface, o Object) error {
	existing, err := c.Get(ctx, o.Resource, o.Wanted.GetNamespace(), o.Wanted.GetName())
	if apierrors.IsNotFound(err) {
		_, err = c.Create(ctx, o.Resource, o.Wanted)
		return err
	}
	if err != nil || o.Repair == nil {
		return err
	}
	if repaired := o.Repair(existing); repaired != nil {
		_, err = c.Update(ctx, o.Resource, "", repaired)
	}
	return err
}
