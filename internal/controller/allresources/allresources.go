// Package allresources follows every stored resource, custom ones included, as they come and go.
package allresources

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// Handler is told of a change to an object of any resource.
type Handler func(resource client.Resource, old, current client.Object)

// Set is the resources that are stored now.
type Set struct {
	client  client.Interface
	updates *queue.Queue[struct{}]
	current atomic.Pointer[[]client.Resource]
	handler atomic.Pointer[Handler]
	changed func()

	subscriptions map[client.Resource]context.CancelFunc // used only by the one worker of updates
}

// New returns a set that keeps itself up to date once started. It calls changed after each update.
func New(env controller.Env, changed func()) *Set {
	s := &Set{client: env.Client, changed: changed, subscriptions: map[client.Resource]context.CancelFunc{}}
	s.updates = queue.New(env.Queues, "resources", 1, s.update)
	return s
}

// Start learns the resources before it returns.
func (s *Set) Start(ctx context.Context) error {
	return s.client.SubscribeResources(ctx, func(resources []client.Resource) {
		// Events are served in two groups and stored once.
		resources = slices.DeleteFunc(slices.Clone(resources), func(r client.Resource) bool { return r.Group == "events.k8s.io" })
		s.current.Store(&resources)
		s.updates.Add(struct{}{})
	})
}

// Watch reports all objects, and then their changes, in the background. Only the first call has an effect.
func (s *Set) Watch(handler Handler) {
	if s.handler.CompareAndSwap(nil, &handler) {
		s.updates.Add(struct{}{})
	}
}

// Resources returns a shared list.
func (s *Set) Resources() []client.Resource { return *s.current.Load() }

// OfOwner finds the resource that an owner reference points to.
func (s *Set) OfOwner(ref metav1.OwnerReference) (client.Resource, bool) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	for _, resource := range s.Resources() {
		if resource.Kind == kind.Kind && resource.Group == kind.Group {
			return resource, true
		}
	}
	return client.Resource{}, false
}

func (s *Set) update(ctx context.Context, _ struct{}) error {
	handler := s.handler.Load()
	if handler == nil {
		return nil
	}
	resources := s.Resources()
	for resource, cancel := range s.subscriptions {
		if !slices.Contains(resources, resource) {
			cancel()
			delete(s.subscriptions, resource)
		}
	}
	var errs []error
	for _, resource := range resources {
		if s.subscriptions[resource] == nil {
			errs = append(errs, s.subscribe(ctx, resource, *handler))
		}
	}
	s.changed()
	return errors.Join(errs...)
}

func (s *Set) subscribe(ctx context.Context, resource client.Resource, handler Handler) error {
	ctx, cancel := context.WithCancel(ctx)
	if err := s.client.Subscribe(ctx, resource, func(old, current client.Object) { handler(resource, old, current) }); err != nil {
		cancel()
		return err
	}
	s.subscriptions[resource] = cancel
	return nil
}
