package registry

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

var standardFinalizers = []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}

// placeIn gives obj the namespace of the request, and refuses one that names another.
func placeIn(namespace string, obj object.Object) error {
	if stated := obj.GetNamespace(); stated != namespace {
		if stated != "" && namespace != "" {
			return apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
		}
		obj.SetNamespace(namespace)
	}
	return nil
}

func checkName(t Target, obj object.Object) error {
	if err := placeIn(t.Namespace, obj); err != nil {
		return err
	}
	switch obj.GetName() {
	case t.Name:
		return nil
	case "":
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s based on URL) was undeterminable: name must be provided", t.Name))
	}
	return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", obj.GetName(), t.Name))
}

// clearServerFields drops what only the server may set on a new object.
func clearServerFields(obj object.Object) {
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	obj.SetSelfLink("")
}

// carryServerFields keeps, through an update, what only the server may set.
func carryServerFields(obj, old object.Object) {
	obj.SetGeneration(old.GetGeneration())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	if obj.GetUID() == "" {
		obj.SetUID(old.GetUID())
	}
	if deleted := old.GetDeletionTimestamp(); deleted != nil {
		obj.SetDeletionTimestamp(deleted.DeepCopy())
	}
	if grace := old.GetDeletionGracePeriodSeconds(); grace != nil && obj.GetDeletionGracePeriodSeconds() == nil {
		obj.SetDeletionGracePeriodSeconds(new(*grace))
	}
}

func dropRepeatedOwners(ctx context.Context, obj object.Object) {
	owners := obj.GetOwnerReferences()
	if len(owners) < 2 {
		return
	}
	var kept []metav1.OwnerReference
	var repeated []string
	byUID := map[string][]metav1.OwnerReference{}
	for _, owner := range owners {
		uid := string(owner.UID)
		if slices.ContainsFunc(byUID[uid], func(other metav1.OwnerReference) bool { return reflect.DeepEqual(owner, other) }) {
			repeated = append(repeated, uid)
			continue
		}
		kept, byUID[uid] = append(kept, owner), append(byUID[uid], owner)
	}
	if len(repeated) > 0 {
		obj.SetOwnerReferences(kept)
		warning.AddWarning(ctx, "", ".metadata.ownerReferences contains duplicate entries; API server dedups owner references in 1.20+, and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: "+strings.Join(repeated, ", "))
	}
}

// validPathSegment is the least that any name must meet, since it becomes part of a URL.
func validPathSegment(name string, prefix bool) []string {
	if !prefix && (name == "." || name == "..") {
		return []string{fmt.Sprintf("may not be '%s'", name)}
	}
	var messages []string
	for _, forbidden := range []string{"/", "%"} {
		if strings.Contains(name, forbidden) {
			messages = append(messages, fmt.Sprintf("may not contain '%s'", forbidden))
		}
	}
	return messages
}

func validateMetadata(kind *kinds.Kind, obj, old object.Object) field.ErrorList {
	path := field.NewPath("metadata")
	errs := apivalidation.ValidateObjectMetaAccessor(obj, kind.Namespaced, func(name string, prefix bool) []string {
		if old == nil {
			if messages := kind.ValidName(name, prefix); len(messages) > 0 {
				return messages
			}
		}
		return validPathSegment(name, prefix)
	}, path)
	kinds.RewordOwnerErrors(errs)
	if old != nil {
		errs = append(errs, apivalidation.ValidateObjectMetaAccessorUpdate(obj, old, path)...)
	}
	if kind.AnyFinalizer || kind.Custom != nil {
		return errs
	}
	for i, finalizer := range obj.GetFinalizers() {
		if !strings.Contains(finalizer, "/") && !slices.Contains(standardFinalizers, finalizer) {
			errs = append(errs, field.Invalid(path.Child("finalizers").Index(i), finalizer, "name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return errs
}
