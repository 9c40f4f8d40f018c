package client

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Kind is a resource whose objects have Go type T.
type Kind[T Object] struct{ Resource }

func namespaced[T Object](gv schema.GroupVersion, resource, kind string) Kind[T] {
	return Kind[T]{Resource{GroupVersionResource: gv.WithResource(resource), Kind: kind, Namespaced: true}}
}

func clusterScoped[T Object](gv schema.GroupVersion, resource, kind string) Kind[T] {
	return Kind[T]{Resource{GroupVersionResource: gv.WithResource(resource), Kind: kind}}
}

// On binds the kind to a client.
func (k Kind[T]) On(c Interface) Typed[T] { return Typed[T]{client: c, resource: k.Resource} }

// Typed is Interface for one kind. Its methods are those of Interface.
type Typed[T Object] struct {
	client   Interface
	resource Resource
}

func (t Typed[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	return one[T](t.client.Get(ctx, t.resource, namespace, name))
}

func (t Typed[T]) GetLatest(ctx context.Context, namespace, name string) (T, error) {
	return one[T](t.client.GetLatest(ctx, t.resource, namespace, name))
}

func (t Typed[T]) List(ctx context.Context, namespace string) ([]T, error) {
	return many[T](t.client.List(ctx, t.resource, namespace))
}

func (t Typed[T]) Lookup(ctx context.Context, index *Index, key string) ([]T, error) {
	return many[T](t.client.Lookup(ctx, t.resource, index, key))
}

func (t Typed[T]) Subscribe(ctx context.Context, handler func(old, current T)) error {
	return t.client.Subscribe(ctx, t.resource, func(old, current Object) {
		before, _ := old.(T)
		after, _ := current.(T)
		handler(before, after)
	})
}

func (t Typed[T]) Create(ctx context.Context, obj T) (T, error) {
	return one[T](t.client.Create(ctx, t.resource, obj))
}

func (t Typed[T]) Update(ctx context.Context, obj T) (T, error) {
	return t.UpdateSubresource(ctx, "", obj)
}

func (t Typed[T]) UpdateStatus(ctx context.Context, obj T) (T, error) {
	return t.UpdateSubresource(ctx, "status", obj)
}

func (t Typed[T]) UpdateSubresource(ctx context.Context, subresource string, obj T) (T, error) {
	return one[T](t.client.Update(ctx, t.resource, subresource, obj))
}

func (t Typed[T]) Patch(ctx context.Context, subresource, namespace, name string, patchType types.PatchType, patch []byte) (T, error) {
	return one[T](t.client.Patch(ctx, t.resource, subresource, namespace, name, patchType, patch))
}

func (t Typed[T]) Delete(ctx context.Context, namespace, name string, options metav1.DeleteOptions) error {
	return t.client.Delete(ctx, t.resource, namespace, name, options)
}

func (t Typed[T]) Post(ctx context.Context, subresource, namespace, name string, body Object) (runtime.Object, error) {
	return t.client.Post(ctx, t.resource, subresource, namespace, name, body)
}

func one[T Object](obj Object, err error) (T, error) {
	typed, _ := obj.(T)
	return typed, err
}

func many[T Object](objects []Object, err error) ([]T, error) {
	typed := make([]T, len(objects))
	for i, obj := range objects {
		typed[i] = obj.(T)
	}
	return typed, err
}
