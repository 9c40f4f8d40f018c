package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/claimspec"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var persistentVolumeClaim = kinds.Define(kinds.Spec[*corev1.PersistentVolumeClaim]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "PersistentVolumeClaim", Resource: "persistentvolumeclaims",
		ShortNames: []string{"pvc"}, Namespaced: true, ReturnDeleted: true,
	},
	Default: func(_ *release.Release, c *corev1.PersistentVolumeClaim) {
		claimspec.Default(&c.Spec)
		c.Status.Phase = cmp.Or(c.Status.Phase, corev1.ClaimPending)
		podspec.RoundUp(c.Status.Capacity, c.Status.AllocatedResources)
	},
	Rules: kinds.Rules[*corev1.PersistentVolumeClaim]{
		ReadOnly: []string{"status"}, Prepare: prepareClaim, Validate: validateClaim,
		Warn: func(_ *kinds.Request, c, _ *corev1.PersistentVolumeClaim) []string {
			return append(warnReplacedAnnotation(c.ObjectMeta, corev1.BetaStorageClassAnnotation, "v1.8", "storageClassName"),
				claimspec.Warnings(&c.Spec, field.NewPath("spec"))...)
		},
	},
	Subresources: map[string]kinds.Rules[*corev1.PersistentVolumeClaim]{
		"status": {ReadOnly: []string{"spec"}, Prepare: prepareClaimStatus, Validate: validateClaimStatus},
	},
	Columns: claimColumns(),
})

func prepareClaim(r *kinds.Request, c, old *corev1.PersistentVolumeClaim) {
	var oldSpec *corev1.PersistentVolumeClaimSpec
	if old == nil {
		c.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
	} else {
		oldSpec = &old.Spec
	}
	claimspec.DropDisabled(r, &c.Spec, oldSpec)
	claimspec.MirrorSources(r, &c.Spec, oldSpec)
}

func validateClaim(r *kinds.Request, c, old *corev1.PersistentVolumeClaim) field.ErrorList {
	if old == nil {
		return claimspec.Validate(r, &c.Spec, field.NewPath("spec"))
	}
	p := kinds.Problems{Errors: claimspec.ValidateUpdate(r, &c.Spec, &old.Spec, field.NewPath("spec"))}
	annotated, hasAnnotation := c.Annotations[corev1.BetaStorageClassAnnotation]
	if moved := !hasAnnotation && adoptsClass(c, old); !moved {
		p.Immutable(field.NewPath("metadata", "annotations", corev1.BetaStorageClassAnnotation),
			annotated, old.Annotations[corev1.BetaStorageClassAnnotation])
	}
	if allowed := withAllowedChanges(c, old); !apiequality.Semantic.DeepEqual(allowed, &c.Spec) {
		p.Forbid(field.NewPath("spec"), "spec is immutable after creation except resources.requests and "+
			"volumeAttributesClassName for bound claims\n"+diff.Diff(allowed, &c.Spec))
	}
	p.Add(validateShrink(r, c, old)...)
	p.Immutable(field.NewPath("volumeMode"), c.Spec.VolumeMode, old.Spec.VolumeMode)
	class, oldClass := c.Spec.VolumeAttributesClassName, old.Spec.VolumeAttributesClassName
	if r.AtLeast(34) && r.Enabled("VolumeAttributesClass") && old.Status.CurrentVolumeAttributesClassName == nil {
		return p.Errors // a class that was never applied may be taken back
	}
	p.Add(validateAttributesClassChange(r, class, oldClass)...)
	if r.Enabled("VolumeAttributesClass") && class != nil && *class == "" && ptr.Deref(oldClass, "") != "" {
		p.Forbid(field.NewPath("spec", "volumeAttributesClassName"), "update from non-nil value to an empty string is forbidden")
	}
	return p.Errors
}

// adoptsClass reports whether an update sets the class for the first time, and agrees with the older annotation.
func adoptsClass(c, old *corev1.PersistentVolumeClaim) bool {
	annotated, hadAnnotation := old.Annotations[corev1.BetaStorageClassAnnotation]
	class := c.Spec.StorageClassName
	return old.Spec.StorageClassName == nil && class != nil && (!hadAnnotation || *class == annotated)
}

// withAllowedChanges returns the old spec with those changes of an update that it may make.
func withAllowedChanges(c, old *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaimSpec {
	spec := old.Spec.DeepCopy()
	spec.VolumeName = cmp.Or(spec.VolumeName, c.Spec.VolumeName)
	if adoptsClass(c, old) {
		spec.StorageClassName = c.Spec.StorageClassName
	}
	if old.Status.Phase == corev1.ClaimBound {
		spec.VolumeAttributesClassName = cmp.Or(c.Spec.VolumeAttributesClassName, spec.VolumeAttributesClassName)
		delete(spec.Resources.Requests, corev1.ResourceStorage)
		if size, set := c.Spec.Resources.Requests[corev1.ResourceStorage]; set {
			spec.Resources.Requests[corev1.ResourceStorage] = size
		}
	}
	return spec
}

func mayRecoverExpansion(r *kinds.Request, old *corev1.PersistentVolumeClaim) bool {
	return r.Enabled("RecoverVolumeExpansionFailure") ||
		old.Status.AllocatedResources != nil || old.Status.AllocatedResourceStatuses != nil
}

// validateShrink lets a request fall only to take back an expansion that has not happened.
func validateShrink(r *kinds.Request, c, old *corev1.PersistentVolumeClaim) field.ErrorList {
	var p kinds.Problems
	switch size, path := c.Spec.Resources.Requests.Storage(), field.NewPath("spec", "resources", "requests", "storage"); {
	case size.Cmp(*old.Spec.Resources.Requests.Storage()) >= 0:
	case !mayRecoverExpansion(r, old):
		p.Forbid(path, "field can not be less than previous value")
	case size.Cmp(*old.Status.Capacity.Storage()) <= 0:
		p.Forbid(path, "field can not be less than status.capacity")
	}
	return p.Errors
}

func prepareClaimStatus(r *kinds.Request, c, old *corev1.PersistentVolumeClaim) {
	if !r.Enabled("VolumeAttributesClass") {
		if old.Status.CurrentVolumeAttributesClassName == nil {
			c.Status.CurrentVolumeAttributesClassName = nil
		}
		if old.Status.ModifyVolumeStatus == nil {
			c.Status.ModifyVolumeStatus = nil
		}
	}
	if !mayRecoverExpansion(r, old) {
		c.Status.AllocatedResources, c.Status.AllocatedResourceStatuses = nil, nil
	}
}

func validateClaimStatus(_ *kinds.Request, c, _ *corev1.PersistentVolumeClaim) field.ErrorList {
	var p kinds.Problems
	status := &c.Status
	for _, name := range slices.Sorted(maps.Keys(status.Capacity)) {
		p.Add(claimspec.ValidateAmount(status.Capacity[name], field.NewPath("status", "capacity").Key(string(name)))...)
	}
	path := field.NewPath("status", "allocatedResourceStatus")
	states := []corev1.ClaimResourceStatus{
		corev1.PersistentVolumeClaimControllerResizeInProgress, corev1.PersistentVolumeClaimControllerResizeInfeasible,
		corev1.PersistentVolumeClaimNodeResizeInProgress, corev1.PersistentVolumeClaimNodeResizeInfeasible,
		corev1.PersistentVolumeClaimNodeResizePending,
	}
	for _, name := range slices.Sorted(maps.Keys(status.AllocatedResourceStatuses)) {
		p.Add(validateClaimResourceName(name, path)...)
		if !slices.Contains(states, status.AllocatedResourceStatuses[name]) {
			p.Add(field.NotSupported(path, name, states))
		}
	}
	path = field.NewPath("status", "allocatedResources")
	for _, name := range slices.Sorted(maps.Keys(status.AllocatedResources)) {
		errs := validateClaimResourceName(name, path)
		if len(errs) == 0 {
			errs = claimspec.ValidateAmount(status.AllocatedResources[name], path.Key(string(name)))
		}
		p.Add(errs...)
	}
	return p.Errors
}

// validateClaimResourceName allows storage, and the resources of other domains than Kubernetes'.
func validateClaimResourceName(name corev1.ResourceName, path *field.Path) field.ErrorList {
	if faults := validation.IsQualifiedName(string(name)); len(faults) > 0 {
		return kinds.Invalid(path, name, faults)
	}
	if strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix) {
		return nil
	}
	return kinds.OneOf(path, name, corev1.ResourceStorage)
}
