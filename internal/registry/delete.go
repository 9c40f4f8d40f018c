package registry

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// collectionDeleters is how many deletes of one collection run at once, and so share a disk sync.
const collectionDeleters = 16

// Deletion is the outcome of a delete.
type Deletion struct {
	Object object.Object // shared; nil if it was unreadable
	Gone   bool          // false while finalizers or a grace period keep the object
}

// Delete removes an object, or marks it for removal.
func (r *Registry) Delete(ctx context.Context, t Target, options metav1.DeleteOptions) (Deletion, error) {
	if err := r.validateDeleteOptions(&options); err != nil {
		return Deletion{}, err
	}
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		return r.deleteUnreadable(t)
	}
	if options.PropagationPolicy == nil && options.OrphanDependents == nil { //nolint:staticcheck // clients still send it
		warning.AddWarning(ctx, "", t.Kind.OrphanWarning)
	}
	options.TypeMeta = optionsType("DeleteOptions")
	v := review{target: t, operation: admission.Delete, options: &options, dryRun: len(options.DryRun) > 0}
	return r.delete(ctx, t, options, func(old object.Object) error {
		if err := r.mutate(ctx, v, nil, old); err != nil {
			return err
		}
		return r.approve(ctx, v, nil, old)
	})
}

func (r *Registry) validateDeleteOptions(options *metav1.DeleteOptions) error {
	if !r.settings.Release.Enabled("AllowUnsafeMalformedObjectDeletion") {
		options.IgnoreStoreReadErrorWithClusterBreakingPotential = nil
	}
	if errs := metavalidation.ValidateDeleteOptions(options); len(errs) > 0 {
		return Invalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", errs)
	}
	return nil
}

func (r *Registry) delete(ctx context.Context, t Target, options metav1.DeleteOptions, approve func(old object.Object) error) (Deletion, error) {
	kind, dryRun := t.Kind, len(options.DryRun) > 0
	var marked object.Object
	deletion, err := untilWon(ctx, func() (Deletion, error) {
		entry, old, err := r.current(t)
		if err != nil {
			return Deletion{}, err
		}
		if err := checkDeletable(t, old, &options); err != nil {
			return Deletion{}, err
		}
		if err := approve(old); err != nil {
			return Deletion{}, err
		}
		obj := markDeleted(r.ruleRequest(ctx, kind, dryRun, t.key()), kind, old, &options)
		beginning := old.GetDeletionTimestamp() == nil && kind.BeginDelete != nil
		stays := beginning || !removable(kind, obj)
		// Watchers see a graceful kind marked before it goes, even with no grace period.
		if stays || kind.GracePeriod != nil {
			if obj, err = r.commit(ctx, t, obj, entry, dryRun); err != nil || stays || dryRun {
				return Deletion{Object: obj, Gone: !stays}, err
			}
			marked = obj
			if entry = r.store.Get(t.key()); entry == nil || entry.Object.GetUID() != old.GetUID() {
				return Deletion{Object: obj, Gone: true}, nil
			}
		}
		obj, err = r.remove(ctx, t, entry, dryRun)
		return Deletion{Object: obj, Gone: true}, err
	})
	if marked != nil && apierrors.IsNotFound(err) { // someone who saw the mark has removed it first
		return Deletion{Object: marked, Gone: true}, nil
	}
	return deletion, err
}

func (r *Registry) remove(ctx context.Context, t Target, entry *store.Entry, dryRun bool) (object.Object, error) {
	if dryRun {
		return t.Kind.FromStored(entry.Object)
	}
	last, err := r.store.DeleteIf(t.key(), entry, conditionsOf(ctx))
	if err != nil {
		return nil, storeError(err)
	}
	return t.Kind.FromStored(last)
}

func checkDeletable(t Target, obj object.Object, options *metav1.DeleteOptions) error {
	if p := options.Preconditions; p != nil {
		name := schema.GroupResource{Group: t.Kind.GroupVersion.Group, Resource: t.Kind.Name}
		if p.UID != nil && *p.UID != obj.GetUID() {
			return apierrors.NewConflict(name, t.Name, fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s). The object might have been deleted and then recreated", *p.UID, obj.GetUID()))
		}
		if p.ResourceVersion != nil && *p.ResourceVersion != obj.GetResourceVersion() {
			return apierrors.NewConflict(name, t.Name, fmt.Errorf("the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s). The object might have been modified", *p.ResourceVersion, obj.GetResourceVersion()))
		}
	}
	if t.Kind.CheckDelete != nil {
		return t.Kind.CheckDelete(obj)
	}
	return nil
}

// removable reports whether nothing keeps an object that is marked for deletion.
func removable(kind *kinds.Kind, obj object.Object) bool {
	return len(obj.GetFinalizers()) == 0 && ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) == 0 && (kind.Held == nil || !kind.Held(obj))
}

// markDeleted returns a copy of old as this delete leaves it.
func markDeleted(r *kinds.Request, kind *kinds.Kind, old object.Object, options *metav1.DeleteOptions) object.Object {
	obj := object.Copy(old)
	requested := options.GracePeriodSeconds
	if requested != nil && *requested < 0 {
		requested = new(int64(1))
	}
	deadline, grace := old.GetDeletionTimestamp(), ptr.Deref(old.GetDeletionGracePeriodSeconds(), 0)
	switch {
	case deadline == nil && kind.BeginDelete != nil:
		obj.SetDeletionTimestamp(new(metav1.NewTime(r.Now)))
		kind.BeginDelete(r, obj)
	case deadline == nil:
		if kind.GracePeriod != nil {
			grace = kind.GracePeriod(old, requested)
		}
		setDeadline(obj, r.Now.Add(time.Duration(grace)*time.Second), grace)
		if generation := obj.GetGeneration(); generation > 0 {
			obj.SetGeneration(generation + 1)
		}
	case grace > 0 && (requested == nil || *requested >= grace):
		return obj // a grace period can only be shortened
	case grace > 0:
		shortened, grace := deadline.Add(time.Duration(*requested-grace)*time.Second), *requested
		if shortened.Before(r.Now) {
			// One second is left, so that the node, and not this call, removes a pod that may still run.
			shortened, grace = r.Now, min(grace, 1)
		}
		setDeadline(obj, shortened, grace)
	}
	if !kind.Expires {
		obj.SetFinalizers(propagationFinalizers(kind, obj.GetFinalizers(), options))
	}
	return obj
}

func setDeadline(obj object.Object, deadline time.Time, grace int64) {
	obj.SetDeletionTimestamp(new(metav1.NewTime(deadline)))
	obj.SetDeletionGracePeriodSeconds(&grace)
}

// propagationFinalizers tells the garbage collector what to do with dependents. The options decide, then the
// finalizers that the object already has, then the kind.
func propagationFinalizers(kind *kinds.Kind, finalizers []string, options *metav1.DeleteOptions) []string {
	const orphan, foreground = metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents
	var wanted string
	switch policy, legacy := ptr.Deref(options.PropagationPolicy, ""), options.OrphanDependents; { //nolint:staticcheck // clients still send it
	case policy == metav1.DeletePropagationOrphan || ptr.Deref(legacy, false):
		wanted = orphan
	case policy == metav1.DeletePropagationForeground:
		wanted = foreground
	case policy != "" || legacy != nil:
	case slices.Contains(finalizers, orphan) || slices.Contains(finalizers, foreground):
		return finalizers
	case kind.OrphanByDefault:
		wanted = orphan
	}
	finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return (f == orphan || f == foreground) && f != wanted })
	if wanted != "" && !slices.Contains(finalizers, wanted) {
		finalizers = append(finalizers, wanted)
	}
	if len(finalizers) == 0 {
		return nil
	}
	return finalizers
}

// DeleteCollection deletes what List would return, and returns that.
func (r *Registry) DeleteCollection(ctx context.Context, t Target, query Query, options metav1.DeleteOptions) (*List, error) {
	if err := r.validateDeleteOptions(&options); err != nil {
		return nil, err
	}
	list, err := r.List(ctx, t, query)
	if err != nil {
		return nil, err
	}
	deleters, ctx := errgroup.WithContext(ctx)
	deleters.SetLimit(collectionDeleters)
	for _, obj := range list.Items {
		deleters.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = apierrors.NewInternalError(fmt.Errorf("deleting %s: %v", obj.GetName(), cause))
				}
			}()
			if ctx.Err() != nil {
				return ctx.Err()
			}
			_, err = r.Delete(ctx, Target{Kind: t.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}, options)
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	return list, deleters.Wait()
}
