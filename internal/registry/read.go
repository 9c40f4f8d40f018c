package registry

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Get returns a shared object that is not older than resourceVersion, which may be empty.
func (r *Registry) Get(ctx context.Context, t Target, resourceVersion string) (object.Object, error) {
	if t.Kind.Transient {
		for _, obj := range r.provided(ctx, t.Kind) {
			if obj.GetName() == t.Name {
				return obj, nil
			}
		}
		return nil, apierrors.NewNotFound(t.Kind.GroupResource(), t.Name)
	}
	if _, err := r.reachedRevision(resourceVersion); err != nil {
		return nil, err
	}
	_, obj, err := r.current(t)
	if err != nil || !t.isScale() {
		return obj, err
	}
	if check := t.Kind.Scale.CheckRead; check != nil {
		if err := check(obj); err != nil {
			return nil, err
		}
	}
	return scaleOf(t.Kind, obj)
}

func (r *Registry) provided(ctx context.Context, kind *kinds.Kind) []object.Object {
	if provider := r.providers[kind.GroupResource()]; provider != nil {
		return provider(ctx)
	}
	return nil
}

// All returns the current objects of a namespace, or of all for "", in order.
func (r *Registry) All(kind *kinds.Kind, namespace string) ([]object.Object, error) {
	return served(kind, r.store.List(kind.StoredAs(), namespace))
}

// Lookup returns the current objects that have a key in an index. The index is given objects in their stored form.
func (r *Registry) Lookup(kind *kinds.Kind, index *object.Index, key string) ([]object.Object, error) {
	return served(kind, r.store.Lookup(kind.StoredAs(), index, key))
}

// Subscribe reports every object, and then each change as part of its commit, in the objects' stored form.
// The handler must not write or wait.
func (r *Registry) Subscribe(ctx context.Context, kind *kinds.Kind, handler func(old, current object.Object)) {
	r.store.Subscribe(ctx, kind.StoredAs(), handler)
}

func served(kind *kinds.Kind, stored []object.Object) ([]object.Object, error) {
	if kind.Storage == nil || len(stored) == 0 {
		return stored, nil
	}
	return kind.Storage.From(stored)
}

func parseRevision(resourceVersion string) (int64, error) {
	if resourceVersion == "" {
		return 0, nil
	}
	revision, err := strconv.ParseUint(resourceVersion, 10, 63)
	if err != nil {
		return 0, field.Invalid(field.NewPath("resourceVersion"), resourceVersion, err.Error())
	}
	return int64(revision), nil
}

// reachedRevision refuses a version from the future, in the form on which clients list again.
func (r *Registry) reachedRevision(resourceVersion string) (int64, error) {
	revision, err := parseRevision(resourceVersion)
	if err != nil || revision == 0 {
		return 0, err
	}
	return revision, r.checkReached(revision)
}

func (r *Registry) checkReached(revision int64) error {
	current := r.store.Revision()
	if revision <= current {
		return nil
	}
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", revision, current), 1)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"}}
	return err
}
