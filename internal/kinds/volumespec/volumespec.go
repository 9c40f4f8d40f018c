// Package volumespec holds the rules for a PersistentVolumeSpec, which volumes and their attachments share.
package volumespec

import (
	"cmp"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/claimspec"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// Default rounds the capacity and fills in the unset fields of the source.
func Default(spec *corev1.PersistentVolumeSpec) {
	podspec.RoundUp(spec.Capacity)
	if spec.HostPath != nil {
		kinds.DefaultPointer(&spec.HostPath.Type, corev1.HostPathUnset)
	}
	if spec.ISCSI != nil {
		spec.ISCSI.ISCSIInterface = cmp.Or(spec.ISCSI.ISCSIInterface, "default")
	}
	if ceph := spec.RBD; ceph != nil {
		ceph.RBDPool, ceph.RadosUser = cmp.Or(ceph.RBDPool, "rbd"), cmp.Or(ceph.RadosUser, "admin")
		ceph.Keyring = cmp.Or(ceph.Keyring, "/etc/ceph/keyring")
	}
	if spec.AzureDisk != nil {
		podspec.DefaultAzureDisk(spec.AzureDisk)
	}
	if disk := spec.ScaleIO; disk != nil {
		disk.StorageMode, disk.FSType = cmp.Or(disk.StorageMode, "ThinProvisioned"), cmp.Or(disk.FSType, "xfs")
	}
}

// Validate checks the spec of a defaulted PersistentVolume.
func Validate(r *kinds.Request, volume *corev1.PersistentVolume) field.ErrorList {
	spec, at := &volume.Spec, field.NewPath("spec")
	return slices.Concat(
		validateAccessModes(spec, at),
		validateCapacity(spec.Capacity, at.Child("capacity")),
		kinds.OneOf(at.Child("persistentVolumeReclaimPolicy"), spec.PersistentVolumeReclaimPolicy,
			corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRecycle, corev1.PersistentVolumeReclaimRetain),
		validateNodeAffinity(spec.NodeAffinity, at.Child("nodeAffinity")),
		validateSource(spec, volume.Name, at),
		claimspec.ValidateClassName(spec.StorageClassName, at.Child("storageClassName")),
		claimspec.ValidateVolumeMode(spec.VolumeMode, at.Child("volumeMode")),
		validateAttributesClass(r, spec, at),
	)
}

// ValidateInline checks a spec that stands for a pod's inline volume, where most fields have no meaning.
func ValidateInline(r *kinds.Request, spec *corev1.PersistentVolumeSpec, at *field.Path) field.ErrorList {
	const inline = " in the context of inline volumes"
	var p kinds.Problems
	forbid := func(name string, wrong bool, message string) {
		if wrong {
			p.Forbid(at.Child(name), message+inline)
		}
	}
	forbid("claimRef", spec.ClaimRef != nil, "may not be specified")
	forbid("capacity", len(spec.Capacity) > 0, "may not be specified")
	if spec.CSI == nil {
		p.Missing(at.Child("csi"), "has to be specified"+inline)
	}
	p.Add(validateAccessModes(spec, at)...)
	policy := spec.PersistentVolumeReclaimPolicy
	forbid("persistentVolumeReclaimPolicy", policy != "" && policy != corev1.PersistentVolumeReclaimRetain, "may only be Retain")
	forbid("nodeAffinity", spec.NodeAffinity != nil, "may not be specified")
	p.Add(validateSource(spec, "", at)...)
	forbid("storageClassName", spec.StorageClassName != "", "may not be specified")
	forbid("volumeMode", spec.VolumeMode != nil && *spec.VolumeMode != corev1.PersistentVolumeFilesystem,
		"may not specify volumeMode other than Filesystem")
	return append(p.Errors, validateAttributesClass(r, spec, at)...)
}

func validateAccessModes(spec *corev1.PersistentVolumeSpec, at *field.Path) field.ErrorList {
	if len(spec.AccessModes) == 0 {
		return field.ErrorList{field.Required(at.Child("accessModes"), "")}
	}
	return claimspec.ValidateAccessModes(spec.AccessModes, at.Child("accessModes"))
}

func validateCapacity(capacity corev1.ResourceList, at *field.Path) field.ErrorList {
	var p kinds.Problems
	if len(capacity) == 0 {
		p.Missing(at, "")
	}
	if _, sized := capacity[corev1.ResourceStorage]; !sized || len(capacity) > 1 {
		p.Add(field.NotSupported(at, capacity, []corev1.ResourceName{corev1.ResourceStorage}))
	}
	for _, name := range slices.Sorted(maps.Keys(capacity)) {
		p.Add(claimspec.ValidateAmount(capacity[name], at.Key(string(name)))...)
		p.Add(claimspec.ValidateSize(capacity[name], at.Key(string(name)))...)
	}
	return p.Errors
}

func validateNodeAffinity(affinity *corev1.VolumeNodeAffinity, at *field.Path) field.ErrorList {
	switch {
	case affinity == nil:
		return nil
	case affinity.Required == nil:
		return field.ErrorList{field.Required(at.Child("required"), "must specify required node constraints")}
	}
	return podspec.ValidateNodeSelector(affinity.Required, at.Child("required"))
}

func validateSource(spec *corev1.PersistentVolumeSpec, volumeName string, at *field.Path) field.ErrorList {
	sources := sourcesOf(&spec.PersistentVolumeSource, volumeName)
	if len(sources) == 0 {
		return field.ErrorList{field.Required(at, "must specify a volume type")}
	}
	var p kinds.Problems
	for i, set := range sources {
		// Kubernetes lets a FlexVolume pass beside another source.
		if i == 0 || set.name == "flexVolume" {
			p.Add(set.validate(at.Child(set.checkedAs()))...)
		} else {
			p.Forbid(at.Child(set.refusedAs()), "may not specify more than 1 volume type")
		}
	}
	if sources[0].name == "local" && spec.NodeAffinity == nil {
		p.Missing(at.Child("nodeAffinity"), "Local volume requires node affinity")
	}
	recycled := spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle
	if recycled && spec.HostPath != nil && path.Clean(spec.HostPath.Path) == "/" {
		p.Forbid(at.Child("persistentVolumeReclaimPolicy"), "may not be 'recycle' for a hostPath mount of '/'")
	}
	return p.Errors
}

func validateAttributesClass(r *kinds.Request, spec *corev1.PersistentVolumeSpec, at *field.Path) field.ErrorList {
	class := spec.VolumeAttributesClassName
	if class == nil || !r.Enabled("VolumeAttributesClass") {
		return nil
	}
	p := kinds.Problems{Errors: claimspec.ValidateClassName(*class, at.Child("volumeAttributesClassName"))}
	if *class == "" {
		p.Missing(at.Child("volumeAttributesClassName"), "an empty string is disallowed")
	}
	if spec.CSI == nil {
		p.Missing(at.Child("csi"), "has to be specified when using volumeAttributesClassName")
	}
	return p.Errors
}
