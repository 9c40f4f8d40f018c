package controller

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const defaultWorkers = 8

// Key names an object in a queue.
type Key = types.NamespacedName

// KeyOf returns an object's key.
func KeyOf(obj metav1.Object) Key { return Key{Namespace: obj.GetNamespace(), Name: obj.GetName()} }

// Sync brings the world in line with one object, which it must not change. It is called again when its key is
// added, at wakeAt unless that is zero, and after a delay if it fails.
type Sync[T client.Object] func(ctx context.Context, obj T) (wakeAt time.Time, err error)

// Loop syncs the objects of one kind. Keys of objects that do not exist are dropped.
type Loop[T client.Object] struct {
	*queue.Queue[Key]
	Kind    client.Kind[T]
	Objects client.Typed[T]
}

// NewLoop returns a loop that syncs the keys that are added to it.
func NewLoop[T client.Object](env Env, kind client.Kind[T], sync Sync[T]) *Loop[T] {
	l := &Loop[T]{Kind: kind, Objects: kind.On(env.Client)}
	workers := cmp.Or(env.Options.Workers[kind.Kind], defaultWorkers)
	l.Queue = queue.New(env.Queues, kind.Kind, workers, func(ctx context.Context, key Key) error {
		obj, err := l.Objects.Get(ctx, key.Namespace, key.Name)
		if err != nil {
			return IgnoreNotFound(err)
		}
		wakeAt, err := sync(ctx, obj)
		if !wakeAt.IsZero() {
			l.AddAt(key, wakeAt)
		}
		if NamespaceTerminating(err) {
			return nil
		}
		return err
	})
	return l
}

// Start syncs every object now and whenever it changes. Call it after subscribing to whatever else a sync reads,
// so that no change falls between a sync and a subscription.
func (l *Loop[T]) Start(ctx context.Context) error {
	return l.StartWhere(ctx, func(T) bool { return true })
}

// StartWhere is Start for the objects that a test selects.
func (l *Loop[T]) StartWhere(ctx context.Context, selected func(T) bool) error {
	return l.Objects.Subscribe(ctx, func(_, current T) {
		if Exists(current) && selected(current) {
			l.Add(KeyOf(current))
		}
	})
}

// AddWhere adds the objects of a namespace, or of all for "", that a test selects. A handler may call it.
func (l *Loop[T]) AddWhere(ctx context.Context, namespace string, selected func(T) bool) {
	objects, _ := l.Objects.List(ctx, namespace) // a subscribed kind is read from memory, which fails only at shutdown
	for _, obj := range objects {
		if selected(obj) {
			l.Add(KeyOf(obj))
		}
	}
}

// Exists reports whether an argument of a handler is an object rather than nil.
func Exists[T client.Object](obj T) bool {
	var none T
	return any(obj) != any(none)
}

// Versions returns those of a handler's arguments that exist, the older first.
func Versions[T client.Object](old, current T) []T {
	switch {
	case !Exists(old):
		return []T{current}
	case !Exists(current):
		return []T{old}
	}
	return []T{old, current}
}

// Earliest returns the first of some deadlines, of which the zero time means none.
func Earliest(deadlines ...time.Time) time.Time {
	var first time.Time
	for _, deadline := range deadlines {
		if !deadline.IsZero() && (first.IsZero() || deadline.Before(first)) {
			first = deadline
		}
	}
	return first
}
