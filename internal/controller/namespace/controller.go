// Package namespace empties a deleted namespace and then lets it go.
package namespace

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/allresources"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	workers              = 10
	rememberedNamespaces = 1000
)

// Definition is the namespace controller.
var Definition = controller.Definition{
	Name: "namespace-controller", Aliases: []string{"namespace"}, ServiceAccount: "namespace-controller", Start: start,
}

type reconciler struct {
	env        controller.Env
	namespaces client.Typed[*corev1.Namespace]
	resources  *allresources.Set
	queue      *queue.Queue[string]
	// deleted holds the names of recently deleted namespaces: a creation that was admitted just before the
	// deletion can be committed after it.
	deleted *lru.Cache
}

// item is an object of any kind.
type item struct {
	resource client.Resource
	client.Object
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, namespaces: client.Namespaces.On(env.Client), deleted: lru.New(rememberedNamespaces)}
	r.queue = queue.New(env.Queues, "namespaces", workers, r.sync)
	r.resources = allresources.New(env, func() { r.wakeAll(ctx) })
	if err := r.resources.Start(ctx); err != nil {
		return err
	}
	return r.namespaces.Subscribe(ctx, func(_, ns *corev1.Namespace) {
		switch {
		case ns == nil:
		case ns.DeletionTimestamp == nil:
			r.deleted.Remove(ns.Name)
		default:
			r.deleted.Add(ns.Name, nil)
			r.resources.Watch(func(_ client.Resource, old, current client.Object) {
				r.contentChanged(ctx, controller.Versions(old, current)[0].GetNamespace())
			})
			r.queue.Add(ns.Name)
		}
	})
}

func (r *reconciler) contentChanged(ctx context.Context, namespace string) {
	if namespace == "" {
		return
	}
	if ns, err := r.namespaces.Get(ctx, "", namespace); err != nil || ns.DeletionTimestamp != nil {
		r.queue.Add(namespace)
	}
}

func (r *reconciler) wakeAll(ctx context.Context) {
	namespaces, _ := r.namespaces.List(ctx, "") // read from memory
	for _, ns := range namespaces {
		if ns.DeletionTimestamp != nil {
			r.queue.Add(ns.Name)
		}
	}
}

func (r *reconciler) sync(ctx context.Context, name string) error {
	// The content is read first, so that none of it can belong to a new namespace of the same name.
	content, err := r.content(ctx, name)
	if err != nil {
		return err
	}
	ns, err := r.namespaces.GetLatest(ctx, "", name)
	if _, deleted := r.deleted.Get(name); deleted && apierrors.IsNotFound(err) {
		return r.delete(ctx, content)
	}
	if err != nil || ns.DeletionTimestamp == nil || !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return controller.IgnoreNotFound(err)
	}
	failure := r.delete(ctx, content)
	if content, err = r.content(ctx, name); err != nil {
		return err
	}
	elsewhere, err := r.emptyAggregated(ctx, name)
	if content, failure = append(content, elsewhere...), cmp.Or(failure, err); len(elsewhere) > 0 {
		r.queue.AddAt(name, r.env.Clock.Now().Add(aggregatedRecheck))
	}
	if status := statusOf(ns, content, failure, r.env.Now()); !equality.Semantic.DeepEqual(status, ns.Status) {
		updated := *ns
		updated.Status = status
		if ns, err = r.namespaces.UpdateStatus(ctx, &updated); err != nil {
			return err
		}
	}
	if failure != nil || len(content) > 0 {
		return failure
	}
	finalized := *ns
	finalized.Spec.Finalizers = controller.Without(ns.Spec.Finalizers, corev1.FinalizerKubernetes)
	_, err = r.namespaces.UpdateSubresource(ctx, "finalize", &finalized)
	return controller.IgnoreNotFound(err)
}

func (r *reconciler) content(ctx context.Context, namespace string) ([]item, error) {
	var content []item
	for _, resource := range r.resources.Resources() {
		if !resource.Namespaced {
			continue
		}
		objects, err := r.env.Client.List(ctx, resource, namespace)
		if controller.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, obj := range objects {
			content = append(content, item{resource, obj})
		}
	}
	return content, nil
}

func (r *reconciler) delete(ctx context.Context, content []item) error {
	// Pods go first, so that none runs on without the policies that guard it.
	isPod := func(i item) bool { return i.resource == client.Pods.Resource }
	if r.env.Release.Enabled("OrderedNamespaceDeletion") && slices.ContainsFunc(content, isPod) {
		content = slices.DeleteFunc(content, func(i item) bool { return !isPod(i) })
	}
	alive := slices.DeleteFunc(content, func(i item) bool { return i.GetDeletionTimestamp() != nil })
	// The errors are kept in the content's order, so that the same failure always gives the same condition.
	failures := make([]error, len(alive))
	positions := make([]int, len(alive))
	for i := range positions {
		positions[i] = i
	}
	err := parallel.Each(positions, func(i int) error {
		failures[i] = controller.Delete(ctx, r.env.Client, alive[i].resource, alive[i])
		return nil
	})
	return cmp.Or(append(failures, err)...)
}
