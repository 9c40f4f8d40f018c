package claimspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// DropDisabled clears the fields whose gate is off, unless old, which may be nil, uses them.
func DropDisabled(r *kinds.Request, spec, old *corev1.PersistentVolumeClaimSpec) {
	if old == nil {
		old = &corev1.PersistentVolumeClaimSpec{}
	}
	if !r.Enabled("VolumeAttributesClass") && old.VolumeAttributesClassName == nil {
		spec.VolumeAttributesClassName = nil
	}
	forbidden := !r.Enabled("AnyVolumeDataSource") || crossesNamespaces(spec) && !r.Enabled("CrossNamespaceVolumeDataSource")
	if forbidden && old.DataSourceRef == nil {
		spec.DataSourceRef = nil
	}
}

// MirrorSources makes dataSource and dataSourceRef agree where only one is set. A lone dataSource that names neither
// a claim nor a snapshot is dropped, as it was before dataSourceRef existed.
func MirrorSources(r *kinds.Request, spec, old *corev1.PersistentVolumeClaimSpec) {
	hadSource := old != nil && (old.DataSource != nil || old.DataSourceRef != nil)
	if !hadSource && spec.DataSourceRef == nil && spec.DataSource != nil && !isClaimOrSnapshot(spec.DataSource) {
		spec.DataSource = nil
	}
	source, ref := spec.DataSource.DeepCopy(), spec.DataSourceRef.DeepCopy()
	switch {
	case !r.Enabled("AnyVolumeDataSource"):
	case source != nil && ref == nil:
		spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
	case source == nil && ref != nil && !crossesNamespaces(spec):
		spec.DataSource = withoutNamespace(ref)
	}
}

func isClaimOrSnapshot(source *corev1.TypedLocalObjectReference) bool {
	group := ptr.Deref(source.APIGroup, "")
	return group == "" && source.Kind == "PersistentVolumeClaim" ||
		group == "snapshot.storage.k8s.io" && source.Kind == "VolumeSnapshot"
}

func crossesNamespaces(spec *corev1.PersistentVolumeClaimSpec) bool {
	return spec.DataSourceRef != nil && ptr.Deref(spec.DataSourceRef.Namespace, "") != ""
}

func withoutNamespace(ref *corev1.TypedObjectReference) *corev1.TypedLocalObjectReference {
	return &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
}

func validateSources(spec, old *corev1.PersistentVolumeClaimSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	source, ref := spec.DataSource, spec.DataSourceRef
	// Groups were once unchecked, so a claim that already names one is spared.
	anyGroup := old.DataSource != nil && old.DataSource.APIGroup != nil || old.DataSourceRef != nil && old.DataSourceRef.APIGroup != nil
	if source != nil {
		errs = append(errs, validateSource(source, anyGroup, path.Child("dataSource"))...)
	}
	if ref == nil {
		return errs
	}
	errs = append(errs, validateSource(withoutNamespace(ref), anyGroup, path.Child("dataSourceRef"))...)
	if crossesNamespaces(spec) {
		errs = append(errs, kinds.DNSLabel(path.Child("dataSourceRef", "namespace"), *ref.Namespace)...)
	}
	switch sourcePath := path.Child("dataSource").String(); {
	case source == nil:
	case crossesNamespaces(spec):
		errs = append(errs, field.Invalid(path, sourcePath, "may not be specified when dataSourceRef.namespace is specified"))
	case !ptr.Equal(source.APIGroup, ref.APIGroup) || source.Kind != ref.Kind || source.Name != ref.Name:
		errs = append(errs, field.Invalid(path, sourcePath, "must match dataSourceRef"))
	}
	return errs
}

func validateSource(source *corev1.TypedLocalObjectReference, anyGroup bool, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if source.Name == "" {
		errs = append(errs, field.Required(path.Child("name"), ""))
	}
	if source.Kind == "" {
		errs = append(errs, field.Required(path.Child("kind"), ""))
	}
	switch group := ptr.Deref(source.APIGroup, ""); {
	case group != "" && !anyGroup:
		errs = append(errs, kinds.DNSSubdomain(path.Child("apiGroup"), group)...)
	case group == "" && source.Kind != "PersistentVolumeClaim":
		errs = append(errs, field.Invalid(path, source.Kind, "must be 'PersistentVolumeClaim' when referencing the default apiGroup"))
	}
	return errs
}
