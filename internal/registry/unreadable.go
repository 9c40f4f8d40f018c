package registry

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

const (
	unsafeDeleteOption = "ignoreStoreReadErrorWithClusterBreakingPotential"
	unreadableCure     = "restart with the key that reads it, or give it up by a delete with the option " + unsafeDeleteOption
	namedUnreadables   = 100
)

// absence is the error for an object that is not in memory. One that is unreadable must not pass for deleted, or the
// garbage collector would take its dependents.
func (r *Registry) absence(t Target) error {
	if cause := r.store.Unreadable(t.key()); cause != nil {
		return apierrors.NewInternalError(fmt.Errorf("corrupt object: %w; %s", cause, unreadableCure))
	}
	return apierrors.NewNotFound(t.Kind.GroupResource(), t.Name)
}

// checkListable refuses a list that would look complete and not be.
func (r *Registry) checkListable(t Target) error {
	paths := r.store.UnreadablePaths(t.Kind.StoredAs(), t.Namespace)
	if len(paths) == 0 {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonStoreReadError,
		Message: fmt.Sprintf("failed to read one or more %s from the storage: %s; for each, %s",
			t.Kind.GroupResource(), strings.Join(paths[:min(len(paths), namedUnreadables)], ", "), unreadableCure),
	}}
}

// deleteUnreadable knows of no finalizers and asks no admission plugin, since there is no object to show them.
func (r *Registry) deleteUnreadable(t Target) (Deletion, error) {
	resource := t.Kind.GroupResource()
	if r.store.Get(t.key()) != nil {
		return Deletion{}, Invalid(schema.GroupKind{Group: resource.Group, Kind: resource.Resource}, t.Name, field.ErrorList{
			field.Invalid(field.NewPath(unsafeDeleteOption), true, "is exclusively used to delete corrupt object(s), try again by removing this option"),
		})
	}
	err := r.store.Discard(t.key())
	if errors.Is(err, store.ErrConflict) {
		err = apierrors.NewNotFound(resource, t.Name)
	}
	return Deletion{Gone: true}, err
}
