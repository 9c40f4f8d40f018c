package controller

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Memory holds what a controller knows about objects beyond what the API does. The zero value is empty.
type Memory[V any] struct {
	values sync.Map
}

// Of returns the value for an object, a zero one at first. Only that object's sync may use it.
func (m *Memory[V]) Of(obj metav1.Object) *V {
	value, ok := m.values.Load(obj.GetUID())
	if !ok {
		value, _ = m.values.LoadOrStore(obj.GetUID(), new(V))
	}
	return value.(*V)
}

// Forget drops the value for an object, and reports whether there was one.
func (m *Memory[V]) Forget(obj metav1.Object) bool {
	_, known := m.values.LoadAndDelete(obj.GetUID())
	return known
}

// ForgetRemoved drops the value of each object of a resource that is removed, until ctx ends.
func (m *Memory[V]) ForgetRemoved(ctx context.Context, c client.Interface, resource client.Resource) error {
	return c.Subscribe(ctx, resource, func(old, current client.Object) {
		if current == nil {
			m.Forget(old)
		}
	})
}
