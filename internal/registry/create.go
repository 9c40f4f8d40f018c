package registry

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/pinnace-k8s/pinnace/internal/inflight"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// generatedNameTries is how often a generateName is tried before the client is told to try again.
const generatedNameTries = 8

// Create stores a new object of a kind that is not transient. It takes obj over, and returns a shared object.
func (r *Registry) Create(ctx context.Context, w Write, obj object.Object) (object.Object, error) {
	if !r.store.Shared() {
		return r.create(ctx, w, obj)
	}
	// Defaults and Prepare change the object in place, so only a start from what was sent gives the same result.
	return untilWon(ctx, func() (object.Object, error) { return r.create(ctx, w, object.Copy(obj)) })
}

func (r *Registry) create(ctx context.Context, w Write, obj object.Object) (object.Object, error) {
	if err := placeIn(w.Namespace, obj); err != nil {
		return nil, err
	}
	w.Name = obj.GetName()
	r.applyDefaults(w.Kind, obj)
	clearServerFields(obj)
	if err := r.track(&w, obj, nil); err != nil {
		return nil, err
	}
	if err := r.admitNew(ctx, &w, obj); err != nil {
		return nil, err
	}
	generated := obj.GetName() == "" && obj.GetGenerateName() != ""
	tries := 0
	return repeatWhile(ctx, isTaken, func() (object.Object, error) {
		candidate := obj
		if generated || w.Kind.Allocate != nil {
			candidate = object.Copy(obj)
		}
		if generated {
			candidate.SetName(names.SimpleNameGenerator.GenerateName(obj.GetGenerateName()))
		}
		stored, err := r.insert(ctx, w, candidate, true)
		if !errors.Is(err, store.ErrConflict) {
			return stored, err
		}
		if !generated {
			return nil, r.alreadyExists(w.Target, candidate.GetName())
		}
		if tries++; tries == generatedNameTries {
			return nil, apierrors.NewGenerateNameConflict(w.Kind.GroupResource(), candidate.GetName(), 1)
		}
		return nil, err
	})
}

func (r *Registry) admitNew(ctx context.Context, w *Write, obj object.Object) error {
	if w.Kind.Custom != nil && w.Kind.Custom.RefuseCreate != nil {
		return w.Kind.Custom.RefuseCreate
	}
	if err := r.mutate(ctx, w.createReview(), obj, nil); err != nil {
		return err
	}
	dropRepeatedOwners(ctx, obj)
	return placeIn(w.Namespace, obj)
}

// insert is the part of a create that follows mutating admission. It fails with store.ErrConflict if the name is taken.
func (r *Registry) insert(ctx context.Context, w Write, obj object.Object, refuseVersion bool) (object.Object, error) {
	w.Name = obj.GetName()
	obj.SetUID(uuid.NewUUID())
	obj.SetCreationTimestamp(metav1.NewTime(r.clock.Now()))
	if err := r.settle(ctx, &w, obj, nil); err != nil {
		return nil, err
	}
	ctx, end := inflight.Begin(ctx, r.store.Revision)
	defer end()
	if err := r.approve(ctx, w.createReview(), obj, nil); err != nil {
		return nil, err
	}
	if version := obj.GetResourceVersion(); refuseVersion && !w.DryRun && version != "" && version != "0" {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	return r.commit(ctx, w.Target, obj, nil, w.DryRun)
}

func (r *Registry) alreadyExists(t Target, name string) error {
	t.Name = name
	err := apierrors.NewAlreadyExists(t.Kind.GroupResource(), name)
	if entry := r.store.Get(t.key()); entry != nil && entry.Object.GetDeletionTimestamp() != nil {
		err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
	}
	return err
}
