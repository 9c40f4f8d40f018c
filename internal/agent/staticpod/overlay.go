package staticpod

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// overlay is a client that shows the node's static pods, and hides its mirror pods.
type overlay struct {
	client.Interface
	set *set
}

func (o overlay) As(identity client.Identity) client.Interface {
	// Another node's pod may have the name of a static pod of this one.
	if slices.Contains(identity.Groups, user.NodesGroup) && identity.User != client.NodeIdentity(o.set.Node).User {
		return o.Interface.As(identity)
	}
	return overlay{o.Interface.As(identity), o.set}
}

// static returns nil unless a static pod has this place.
func (o overlay) static(r client.Resource, namespace, name string) *corev1.Pod {
	if r != client.Pods.Resource {
		return nil
	}
	return o.set.get(types.NamespacedName{Namespace: namespace, Name: name})
}

func (o overlay) Get(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	return o.one(ctx, r, namespace, name, o.Interface.Get)
}

func (o overlay) GetLatest(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	return o.one(ctx, r, namespace, name, o.Interface.GetLatest)
}

func (o overlay) one(ctx context.Context, r client.Resource, namespace, name string, get func(context.Context, client.Resource, string, string) (client.Object, error)) (client.Object, error) {
	if pod := o.static(r, namespace, name); pod != nil {
		return pod, nil
	}
	obj, err := get(ctx, r, namespace, name)
	if o.set.ownsMirror(obj) {
		return nil, apierrors.NewNotFound(r.GroupResource(), name)
	}
	return obj, err
}

func (o overlay) List(ctx context.Context, r client.Resource, namespace string) ([]client.Object, error) {
	objects, err := o.Interface.List(ctx, r, namespace)
	if err != nil || r != client.Pods.Resource {
		return objects, err
	}
	objects = o.merge(objects, func(pod *corev1.Pod) bool { return namespace == "" || pod.Namespace == namespace })
	slices.SortFunc(objects, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects, nil
}

func (o overlay) Lookup(ctx context.Context, r client.Resource, index *client.Index, key string) ([]client.Object, error) {
	objects, err := o.Interface.Lookup(ctx, r, index, key)
	if err != nil || r != client.Pods.Resource {
		return objects, err
	}
	return o.merge(objects, func(pod *corev1.Pod) bool { return slices.Contains(index.Keys(pod), key) }), nil
}

func (o overlay) merge(objects []client.Object, matches func(*corev1.Pod) bool) []client.Object {
	merged := slices.DeleteFunc(slices.Clone(objects), o.set.ownsMirror)
	for _, pod := range o.set.all() {
		if matches(pod) {
			merged = append(merged, pod)
		}
	}
	return merged
}

func (o overlay) Subscribe(ctx context.Context, r client.Resource, handler client.Handler) error {
	if r != client.Pods.Resource {
		return o.Interface.Subscribe(ctx, r, handler)
	}
	var oneAtATime sync.Mutex
	tell := func(old, current client.Object) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		if ctx.Err() == nil && (old != nil || current != nil) {
			handler(old, current)
		}
	}
	hide := func(obj client.Object) client.Object {
		if o.set.ownsMirror(obj) {
			return nil
		}
		return obj
	}
	if err := o.Interface.Subscribe(ctx, r, func(old, current client.Object) { tell(hide(old), hide(current)) }); err != nil {
		return err
	}
	o.set.changing.Lock()
	defer o.set.changing.Unlock()
	o.set.subscribers = append(o.set.subscribers, tell)
	for _, pod := range o.set.all() {
		tell(nil, pod)
	}
	return nil
}

// Update keeps a static pod's status, whether or not the API server takes a copy.
func (o overlay) Update(ctx context.Context, r client.Resource, subresource string, obj client.Object) (client.Object, error) {
	if subresource != "status" || o.static(r, obj.GetNamespace(), obj.GetName()) == nil {
		return o.Interface.Update(ctx, r, subresource, obj)
	}
	updated, err := o.set.setStatus(obj.(*corev1.Pod))
	if err != nil {
		return nil, err
	}
	// The mirror is the only lasting record, so it is written before the agent goes on. The queue makes up for a failure.
	_ = o.set.mirror(ctx, keyOf(obj))
	return updated, nil
}

func (s *set) setStatus(of *corev1.Pod) (*corev1.Pod, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	pod := s.get(keyOf(of))
	if pod == nil || pod.UID != of.UID {
		return nil, apierrors.NewConflict(client.Pods.GroupResource(), of.Name, errors.New("a static pod has taken its place"))
	}
	updated := *pod
	updated.Status = *of.Status.DeepCopy()
	s.replace(keyOf(of), &updated)
	return &updated, nil
}

// Delete completes the end of a static pod, which makes way for the next of its name.
func (o overlay) Delete(ctx context.Context, r client.Resource, namespace, name string, options metav1.DeleteOptions) error {
	if o.static(r, namespace, name) == nil {
		return o.Interface.Delete(ctx, r, namespace, name, options)
	}
	s, key := o.set, types.NamespacedName{Namespace: namespace, Name: name}
	s.changing.Lock()
	defer s.changing.Unlock()
	pod := s.get(key)
	if pod == nil || pod.DeletionTimestamp == nil {
		return apierrors.NewConflict(r.GroupResource(), name, errors.New("a static pod ends only with its file"))
	}
	s.replace(key, nil)
	if next := s.wanted[key]; next != nil {
		s.replace(key, next)
	}
	return nil
}
