// Package garbagecollector deletes objects whose owners are gone, and carries out foreground and orphan deletions.
// It keeps no graph of its own: the client's index by owner is the graph.
package garbagecollector

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/allresources"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	workers          = 64 // deletions that run together share a disk sync
	rememberedOwners = 1000
)

// Definition is the garbage collector.
var Definition = controller.Definition{
	Name: "garbage-collector-controller", Aliases: []string{"garbagecollector"}, ServiceAccount: "generic-garbage-collector", Start: start,
}

// address says where an object of any kind is.
type address struct {
	resource client.Resource
	controller.Key
}

// node is an object of any kind.
type node struct {
	resource client.Resource
	client.Object
}

func (n node) address() address { return address{n.resource, controller.KeyOf(n)} }

type collector struct {
	client    client.Interface
	events    *events.Recorder
	resources *allresources.Set
	objects   *queue.Queue[address]
	removals  *queue.Queue[types.UID]
	// removed holds owners that were seen to go. That stays known when their kind goes too.
	removed *lru.Cache

	mu         sync.Mutex
	unresolved sets.Set[address] // objects that wait for the kind of an owner to be served
}

func start(ctx context.Context, env controller.Env) error {
	c := &collector{
		client: env.Client, events: env.Recorder("garbage-collector-controller"),
		removed: lru.New(rememberedOwners), unresolved: sets.New[address](),
	}
	c.objects = queue.New(env.Queues, "garbage", workers, c.examine)
	c.removals = queue.New(env.Queues, "removed owners", 1, c.ownerRemoved)
	c.resources = allresources.New(env, c.retryUnresolved)
	if err := c.resources.Start(ctx); err != nil {
		return err
	}
	c.resources.Watch(c.objectChanged)
	return nil
}

func (c *collector) objectChanged(resource client.Resource, old, current client.Object) {
	if resource == client.Events.Resource {
		return
	}
	replaced := old != nil && (current == nil || current.GetUID() != old.GetUID())
	relinked := old == nil || replaced || !slices.EqualFunc(old.GetOwnerReferences(), current.GetOwnerReferences(), sameLink)
	if replaced {
		c.removals.Add(old.GetUID())
	}
	if old != nil && relinked {
		c.wakeBlockedOwners(old)
	}
	switch {
	case current == nil:
		c.setUnresolved(node{resource, old}.address(), false)
	case relinked && len(current.GetOwnerReferences()) > 0, waitsForDependents(current), orphansDependents(current):
		c.objects.Add(node{resource, current}.address())
	}
}

func (c *collector) wakeBlockedOwners(dependent client.Object) {
	for _, ref := range dependent.GetOwnerReferences() {
		if resource, known := c.resources.OfOwner(ref); known && blocks(ref) {
			c.objects.Add(ownerAddress(resource, ref, dependent))
		}
	}
}

func (c *collector) ownerRemoved(ctx context.Context, owner types.UID) error {
	dependents, err := c.dependentsOf(ctx, owner)
	if len(dependents) > 0 {
		c.removed.Add(owner, nil)
	}
	for _, dependent := range dependents {
		c.objects.Add(dependent.address())
	}
	return err
}

func (c *collector) examine(ctx context.Context, at address) error {
	obj, err := c.client.Get(ctx, at.resource, at.Namespace, at.Name)
	if err != nil {
		return controller.IgnoreNotFound(err)
	}
	switch n := (node{at.resource, obj}); {
	case orphansDependents(n):
		return c.orphanDependents(ctx, n)
	case waitsForDependents(n):
		return c.deleteDependentsFirst(ctx, n)
	case n.GetDeletionTimestamp() == nil:
		return c.collect(ctx, n)
	}
	return nil
}

func (c *collector) dependentsOf(ctx context.Context, owner types.UID) ([]node, error) {
	var dependents []node
	for _, resource := range c.resources.Resources() {
		if resource == client.Events.Resource {
			continue
		}
		objects, err := c.client.Lookup(ctx, resource, client.ByOwner, string(owner))
		if controller.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, obj := range objects {
			dependents = append(dependents, node{resource, obj})
		}
	}
	return dependents, nil
}

func (c *collector) setUnresolved(at address, unresolved bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if unresolved {
		c.unresolved.Insert(at)
	} else {
		c.unresolved.Delete(at)
	}
}

func (c *collector) retryUnresolved() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at := range c.unresolved {
		c.objects.Add(at)
	}
	clear(c.unresolved)
}
