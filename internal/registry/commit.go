package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// settle runs a kind's own rules on obj: allocate, prepare, validate, warn. On create, old is nil.
func (r *Registry) settle(ctx context.Context, w *Write, obj, old object.Object) error {
	kind, rules := w.Kind, w.rules()
	request := r.ruleRequest(ctx, kind, w.DryRun, w.key())
	if old != nil {
		carryServerFields(obj, old)
		kinds.KeepReadOnly(rules.ReadOnly, obj, old)
	} else if kind.SpecChanged != nil {
		obj.SetGeneration(1)
	}
	if kind.Custom == nil {
		for _, text := range r.settings.Release.DropUnusedFields(obj, old) {
			warning.AddWarning(ctx, "", text)
		}
	}
	if kind.Allocate != nil && w.Subresource == "" {
		if err := kind.Allocate(request, obj, old); err != nil {
			return err
		}
	}
	if rules.Prepare != nil {
		rules.Prepare(request, obj, old)
	}
	// A Deployment's annotations count as its spec, but not when its controller writes them with the status.
	if old != nil && w.Subresource != "status" && kind.SpecChanged != nil && kind.SpecChanged(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	errs := validateMetadata(kind, obj, old)
	if rules.Validate != nil {
		errs = append(errs, rules.Validate(request, obj, old)...)
	}
	if len(errs) > 0 {
		return Invalid(kind.GroupVersionKind().GroupKind(), obj.GetName(), errs)
	}
	if rules.Warn != nil {
		for _, text := range rules.Warn(request, obj, old) {
			warning.AddWarning(ctx, "", text)
		}
	}
	return nil
}

// commit stores obj over an entry, or as new if there is none. If lostRace holds for its error, the caller must
// start again from what is stored now.
func (r *Registry) commit(ctx context.Context, t Target, obj object.Object, over *store.Entry, dryRun bool) (object.Object, error) {
	kind := t.Kind
	r.applyDefaults(kind, obj) // for what admission and Prepare added
	stored, err := kind.ToStored(obj)
	if err != nil {
		return nil, err
	}
	write := store.Write{Key: t.key(), Kind: storedKind(kind), Object: stored, Over: over, DryRun: dryRun, Conditions: conditionsOf(ctx)}
	// A dry run reserves nothing, and Allocate has said all that it reports.
	if kind.Allocations != nil && !dryRun {
		write.Allocations = kind.Allocations(obj)
	}
	// The times of managed fields must not turn a write that changes nothing into a change.
	if over != nil && sameOwnership(stored.GetManagedFields(), over.Object.GetManagedFields()) {
		timeless := object.Shallow(stored)
		if timeless.SetManagedFields(over.Object.GetManagedFields()); over.Holds(timeless, write.Kind) {
			write.Object = timeless
		}
	}
	result, err := r.store.Put(write)
	if errors.Is(err, store.ErrTooLarge) && len(stored.GetManagedFields()) > 0 {
		write.Object = object.Shallow(stored)
		write.Object.SetManagedFields(nil)
		result, err = r.store.Put(write)
	}
	if err != nil {
		return nil, storeError(err)
	}
	return kind.FromStored(result)
}

// storedKind is the type that a built-in kind's objects have in the store. A custom resource states its own.
func storedKind(kind *kinds.Kind) schema.GroupVersionKind {
	if kind.Storage != nil {
		return kind.Storage.Kind
	}
	return kind.GroupVersionKind()
}

func lostRace(err error) bool { return isTaken(err) || errors.Is(err, store.ErrOvertaken) }

func isTaken(err error) bool {
	return errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrAllocated)
}

func storeError(err error) error {
	switch {
	case lostRace(err):
		return err
	case errors.Is(err, store.ErrTooLarge):
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
			Message: fmt.Sprintf("etcdserver: request is too large: an object may take %d bytes at most", store.MaxObjectBytes),
		}}
	case errors.Is(err, store.ErrClosed):
		return apierrors.NewServiceUnavailable("the server is shutting down")
	case errors.Is(err, store.ErrCutOff): // without its cause, which names etcd's addresses: anyone may get this answer
		return apierrors.NewServiceUnavailable(store.ErrCutOff.Error() + ": use another server, and see this one's log")
	case errors.Is(err, store.ErrDeposed):
		return apierrors.NewServiceUnavailable(err.Error())
	case errors.Is(err, store.ErrUncertain):
		return apierrors.NewTimeoutError("etcd did not answer, so "+store.ErrUncertain.Error()+": read the object to find out", 0)
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return apierrors.NewTimeoutError("request did not complete within the allotted timeout: etcd did not answer", 0)
	}
	return apierrors.NewInternalError(err)
}

// untilWon repeats an attempt for as long as other writes get in first.
func untilWon[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	return repeatWhile(ctx, lostRace, attempt)
}

func repeatWhile[T any](ctx context.Context, lost func(error) bool, attempt func() (T, error)) (T, error) {
	for {
		result, err := attempt()
		if !lost(err) {
			return result, err
		}
		if ctx.Err() != nil {
			return result, apierrors.NewTimeoutError("request did not complete within the allotted timeout: other writes kept changing the object", 0)
		}
	}
}

// current returns the target's entry and its object in the target's version.
func (r *Registry) current(t Target) (*store.Entry, object.Object, error) {
	entry := r.store.Get(t.key())
	if entry == nil {
		return nil, nil, r.absence(t)
	}
	obj, err := t.Kind.FromStored(entry.Object)
	return entry, obj, err
}

// amend changes an object on the server's own behalf, past admission and validation, as a binding does.
func (r *Registry) amend(ctx context.Context, t Target, dryRun bool, change func(obj object.Object) error) (object.Object, error) {
	return untilWon(ctx, func() (object.Object, error) {
		entry, old, err := r.current(t)
		if err != nil {
			return nil, err
		}
		obj := object.Copy(old)
		if err := change(obj); err != nil {
			return nil, err
		}
		return r.commit(ctx, t, obj, entry, dryRun)
	})
}
