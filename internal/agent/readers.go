package agent

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podrefs"
)

// readers knows which pods read which ConfigMaps, Secrets, claims and ClusterTrustBundles.
type readers struct {
	mu      sync.Mutex
	workers map[reference]map[*worker]struct{}
}

type reference struct{ kind, namespace, name string }

// anyTrustBundle stands for all of them, since a pod may choose by signer and labels.
var anyTrustBundle = reference{kind: client.ClusterTrustBundles.Kind}

func (r *readers) subscribe(ctx context.Context, c client.Interface) error {
	for _, resource := range []client.Resource{client.ConfigMaps.Resource, client.Secrets.Resource, client.PersistentVolumeClaims.Resource} {
		err := c.Subscribe(ctx, resource, func(old, current client.Object) {
			if current == nil {
				current = old
			}
			r.refresh(reference{resource.Kind, current.GetNamespace(), current.GetName()})
		})
		if err != nil {
			return err
		}
	}
	err := c.Subscribe(ctx, client.ClusterTrustBundles.Resource, func(_, _ client.Object) { r.refresh(anyTrustBundle) })
	if apierrors.IsNotFound(err) {
		return nil // the API is off by default
	}
	return err
}

func (r *readers) refresh(changed reference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for w := range r.workers[changed] {
		w.post(w.refresh)
	}
}

func (r *readers) add(w *worker, references []reference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.workers == nil {
		r.workers = map[reference]map[*worker]struct{}{}
	}
	for _, ref := range references {
		if r.workers[ref] == nil {
			r.workers[ref] = map[*worker]struct{}{}
		}
		r.workers[ref][w] = struct{}{}
	}
}

func (r *readers) remove(w *worker, references []reference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ref := range references {
		if delete(r.workers[ref], w); len(r.workers[ref]) == 0 {
			delete(r.workers, ref)
		}
	}
}

// referencesOf lists what a pod's volumes and variables are read from.
func referencesOf(pod *corev1.Pod) (references []reference) {
	for _, read := range podrefs.Reads(pod) {
		references = append(references, reference{read.Kind, pod.Namespace, read.Name})
	}
	for _, v := range pod.Spec.Volumes {
		if name := podstate.ClaimName(pod, &v); name != "" {
			references = append(references, reference{client.PersistentVolumeClaims.Kind, pod.Namespace, name})
		}
		if v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(p corev1.VolumeProjection) bool { return p.ClusterTrustBundle != nil }) {
			references = append(references, anyTrustBundle)
		}
	}
	return references
}
