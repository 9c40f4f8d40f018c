package controllers

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// Served knows the resource of each kind. The zero value knows none.
type Served struct {
	resources atomic.Pointer[map[schema.GroupKind]client.Resource]
}

func (s *Served) set(resources []client.Resource) {
	byKind := map[schema.GroupKind]client.Resource{}
	for _, r := range resources {
		byKind[r.GroupVersionKind().GroupKind()] = r
	}
	s.resources.Store(&byKind)
}

// Resource returns a kind's resource, if it is served.
func (s *Served) Resource(kind schema.GroupKind) (r client.Resource, served bool) {
	if byKind := s.resources.Load(); byKind != nil {
		r, served = (*byKind)[kind]
	}
	return r, served
}

// interests wakes a cluster once, when an object changes that one of its passes has read or missed.
type interests struct {
	life   context.Context
	client client.Interface
	wake   func(controller.Key)

	subscribing sync.Mutex
	subscribed  map[client.Resource]bool

	mu      sync.Mutex
	readers map[subject]map[controller.Key]bool
}

type subject struct {
	kind schema.GroupKind
	controller.Key
}

func newInterests(life context.Context, c client.Interface, wake func(controller.Key)) *interests {
	return &interests{life: life, client: c, wake: wake, subscribed: map[client.Resource]bool{}, readers: map[subject]map[controller.Key]bool{}}
}

// note must come before the read.
func (i *interests) note(cluster controller.Key, kind schema.GroupKind, name string) {
	s := subject{kind, controller.Key{Namespace: cluster.Namespace, Name: name}}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.readers[s] == nil {
		i.readers[s] = map[controller.Key]bool{}
	}
	i.readers[s][cluster] = true
}

func (i *interests) follow(r client.Resource) error {
	i.subscribing.Lock()
	defer i.subscribing.Unlock()
	if i.subscribed[r] {
		return nil
	}
	err := i.client.Subscribe(i.life, r, func(old, current client.Object) {
		s := subject{r.GroupVersionKind().GroupKind(), controller.KeyOf(controller.Versions(old, current)[0])}
		i.mu.Lock()
		defer i.mu.Unlock()
		i.release(s)
	})
	i.subscribed[r] = err == nil
	return err
}

// release needs mu.
func (i *interests) release(s subject) {
	for cluster := range i.readers[s] {
		i.wake(cluster)
	}
	delete(i.readers, s)
}

func (i *interests) wakeAll() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for s := range i.readers {
		i.release(s)
	}
}

func (i *interests) forget(cluster controller.Key) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for s, readers := range i.readers {
		if delete(readers, cluster); len(readers) == 0 {
			delete(i.readers, s)
		}
	}
}
