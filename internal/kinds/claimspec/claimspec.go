// Package claimspec holds the rules for a PersistentVolumeClaimSpec, which claims, StatefulSets and ephemeral
// volumes share.
package claimspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Default fills in a spec's unset fields.
func Default(spec *corev1.PersistentVolumeClaimSpec) {
	kinds.DefaultPointer(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	for _, list := range []corev1.ResourceList{spec.Resources.Requests, spec.Resources.Limits} {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

// Validate checks a defaulted spec.
func Validate(r *kinds.Request, spec *corev1.PersistentVolumeClaimSpec, path *field.Path) field.ErrorList {
	return ValidateUpdate(r, spec, &corev1.PersistentVolumeClaimSpec{}, path)
}

// ValidateUpdate is Validate for a spec that replaces another. It does not say which fields may change.
func ValidateUpdate(r *kinds.Request, spec, old *corev1.PersistentVolumeClaimSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if len(spec.AccessModes) == 0 {
		errs = append(errs, field.Required(path.Child("accessModes"), "at least 1 access mode is required"))
	}
	errs = append(errs, kinds.ValidateSelector(path.Child("selector"), spec.Selector)...)
	errs = append(errs, ValidateAccessModes(spec.AccessModes, path.Child("accessModes"))...)

	sizePath := path.Child("resources").Key(string(corev1.ResourceStorage))
	if size, set := spec.Resources.Requests[corev1.ResourceStorage]; set {
		errs = append(errs, ValidateSize(size, sizePath)...)
	} else {
		errs = append(errs, field.Required(sizePath, ""))
	}
	errs = append(errs, ValidateClassName(ptr.Deref(spec.StorageClassName, ""), path.Child("storageClassName"))...)
	errs = append(errs, ValidateVolumeMode(spec.VolumeMode, path.Child("volumeMode"))...)
	errs = append(errs, validateSources(spec, old, path)...)
	if r.Enabled("VolumeAttributesClass") {
		errs = append(errs, ValidateClassName(
			ptr.Deref(spec.VolumeAttributesClassName, ""), path.Child("volumeAttributesClassName"))...)
	}
	return errs
}

// ValidateAccessModes checks the access modes of a claim or a volume.
func ValidateAccessModes(modes []corev1.PersistentVolumeAccessMode, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	shared := false
	for _, mode := range modes {
		unknown := kinds.OneOf(path, mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
		shared = shared || unknown == nil && mode != corev1.ReadWriteOncePod
		errs = append(errs, unknown...)
	}
	if shared && slices.Contains(modes, corev1.ReadWriteOncePod) {
		errs = append(errs, field.Forbidden(path, "may not use ReadWriteOncePod with other access modes"))
	}
	return errs
}

// ValidateSize refuses a size that is not above zero.
func ValidateSize(size resource.Quantity, path *field.Path) field.ErrorList {
	if size.Sign() > 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, size.String(), "must be greater than zero")}
}

// ValidateClassName checks the name of a storage or attributes class, which may be empty.
func ValidateClassName(name string, path *field.Path) field.ErrorList {
	if name == "" {
		return nil
	}
	return kinds.DNSSubdomain(path, name)
}

// ValidateVolumeMode checks the mode of a claim or a volume, which may be nil.
func ValidateVolumeMode(mode *corev1.PersistentVolumeMode, path *field.Path) field.ErrorList {
	return kinds.NilOrOneOf(path, mode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
}

// Warnings points out sizes that are no whole number of bytes.
func Warnings(spec *corev1.PersistentVolumeClaimSpec, path *field.Path) []string {
	var warnings []string
	check := func(name string, list corev1.ResourceList) {
		if size := list[corev1.ResourceStorage]; size.MilliValue()%1000 != 0 {
			warnings = append(warnings, fmt.Sprintf("%s: fractional byte value %q is invalid, must be an integer",
				path.Child("resources", name).Key(string(corev1.ResourceStorage)), size.String()))
		}
	}
	check("requests", spec.Resources.Requests)
	check("limits", spec.Resources.Limits)
	return warnings
}

// ValidateAmount refuses an amount of storage that is below zero.
func ValidateAmount(amount resource.Quantity, path *field.Path) field.ErrorList {
	if amount.Sign() >= 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, amount.Value(), "must be a valid resource quantity")}
}
