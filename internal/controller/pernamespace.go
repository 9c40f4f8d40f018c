package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// KeepInEachNamespace calls ensure for each live namespace, and again when its object of this kind and name changes.
func KeepInEachNamespace[T client.Object](ctx context.Context, env Env, kind client.Kind[T], name string, ensure func(ctx context.Context, namespace string) error) error {
	loop := NewLoop(env, client.Namespaces, func(ctx context.Context, ns *corev1.Namespace) (time.Time, error) {
		if ns.DeletionTimestamp != nil {
			return time.Time{}, nil
		}
		return time.Time{}, ensure(ctx, ns.Name)
	})
	err := kind.On(env.Client).Subscribe(ctx, func(old, _ T) {
		if Exists(old) && old.GetName() == name {
			loop.Add(Key{Name: old.GetNamespace()})
		}
	})
	return errors.Join(err, loop.Start(ctx))
}
