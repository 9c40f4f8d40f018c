package registry

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/inflight"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Result is the outcome of an update or a patch.
type Result struct {
	Object  object.Object // shared
	Created bool
}

// edit returns what an object should become, with its ownership tracked. It is called again if another write gets
// in first. It must not change live, which is nil if the object does not exist.
type edit func(live object.Object) (object.Object, error)

// Update replaces an object, or what a subresource covers of it. It does not change obj.
func (r *Registry) Update(ctx context.Context, w Write, obj object.Object) (Result, error) {
	sent := object.Shallow(obj)
	if err := checkName(w.Target, sent); err != nil {
		return Result{}, err
	}
	return r.update(ctx, w, w.Kind.CreateOnUpdate, func(live object.Object) (object.Object, error) {
		if uid := sent.GetUID(); uid != "" && live != nil && uid != live.GetUID() {
			return nil, apierrors.NewConflict(w.Kind.GroupResource(), w.Name, fmt.Errorf(
				"StorageError: invalid object, Code: 4, Key: %s, ResourceVersion: 0, AdditionalErrorMsg: Precondition failed: UID in precondition: %s, UID in object meta: %s",
				path.Join("/registry", w.Kind.Resource, w.Namespace, w.Name), uid, live.GetUID()))
		}
		// Tracking is the costly step, and a stale write would be refused after it anyway.
		if live != nil && sent.GetResourceVersion() != "" {
			if err := checkVersion(w.Target, object.Shallow(sent), live); err != nil {
				return nil, err
			}
		}
		obj := object.Copy(sent)
		object.ClearKind(obj)
		r.applyDefaults(w.BodyKind(), obj)
		return obj, r.track(&w, obj, live)
	})
}

func (r *Registry) update(ctx context.Context, w Write, mayCreate bool, edit edit) (Result, error) {
	return untilWon(ctx, func() (Result, error) {
		entry, old, err := r.current(w.Target)
		var obj object.Object
		switch {
		case entry == nil && mayCreate && w.Subresource == "":
			obj, err = r.createByUpdate(ctx, w, edit)
		case err != nil:
		case w.isScale():
			obj, err = r.updateScale(ctx, &w, entry, old, edit)
		default:
			obj, err = r.updateObject(ctx, &w, entry, old, edit)
		}
		return Result{Object: obj, Created: entry == nil}, err
	})
}

func (r *Registry) createByUpdate(ctx context.Context, w Write, edit edit) (object.Object, error) {
	obj, err := edit(nil)
	if err != nil {
		return nil, err
	}
	if uid := obj.GetUID(); uid != "" {
		return nil, apierrors.NewConflict(w.Kind.GroupResource(), w.Name,
			fmt.Errorf("uid mismatch: the provided object specified uid %s, and no existing object was found", uid))
	}
	if w.MayCreate != nil {
		if err := w.MayCreate(); err != nil {
			return nil, err
		}
	}
	clearServerFields(obj)
	if err := r.admitNew(ctx, &w, obj); err != nil {
		return nil, err
	}
	return r.insert(ctx, w, obj, false)
}

func (r *Registry) updateObject(ctx context.Context, w *Write, entry *store.Entry, old object.Object, edit edit) (object.Object, error) {
	obj, err := edit(old)
	if err != nil {
		return nil, err
	}
	if err := r.mutate(ctx, w.updateReview(), obj, old); err != nil {
		return nil, err
	}
	dropRepeatedOwners(ctx, obj)
	if err := checkVersion(w.Target, obj, old); err != nil {
		return nil, err
	}
	if err := r.settle(ctx, w, obj, old); err != nil {
		return nil, err
	}
	ctx, end := inflight.Begin(ctx, r.store.Revision)
	defer end()
	if err := r.approve(ctx, w.updateReview(), obj, old); err != nil {
		return nil, err
	}
	if old.GetDeletionTimestamp() != nil && removable(w.Kind, obj) {
		_, err := r.remove(ctx, w.Target, entry, w.DryRun)
		return obj, err
	}
	return r.commit(ctx, w.Target, obj, entry, w.DryRun)
}

// checkVersion refuses a write that was based on another version, and gives an unconditional one the current version.
func checkVersion(t Target, obj, old object.Object) error {
	resource := t.Kind.GroupResource()
	switch version := obj.GetResourceVersion(); version {
	case old.GetResourceVersion():
		return nil
	case "", "0":
		if t.Kind.RequireVersion && !t.isScale() {
			return Invalid(schema.GroupKind{Group: resource.Group, Kind: resource.Resource}, t.Name, field.ErrorList{
				field.Invalid(field.NewPath("metadata", "resourceVersion"), uint64(0), "must be specified for an update"),
			})
		}
		obj.SetResourceVersion(old.GetResourceVersion())
		return nil
	default:
		if _, err := strconv.ParseUint(version, 10, 64); err != nil {
			return err
		}
		return apierrors.NewConflict(resource, t.Name, errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
}
