package core

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/kinds/volumespec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var persistentVolume = kinds.Define(kinds.Spec[*corev1.PersistentVolume]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "PersistentVolume", Resource: "persistentvolumes",
		ShortNames: []string{"pv"}, ReturnDeleted: true,
	},
	Default: func(_ *release.Release, v *corev1.PersistentVolume) {
		v.Status.Phase = cmp.Or(v.Status.Phase, corev1.VolumePending)
		v.Spec.PersistentVolumeReclaimPolicy = cmp.Or(v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		kinds.DefaultPointer(&v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
		volumespec.Default(&v.Spec)
	},
	Rules: kinds.Rules[*corev1.PersistentVolume]{
		ReadOnly: []string{"status"}, Prepare: prepareVolume, Validate: validateVolume, Warn: warnVolume,
	},
	Subresources: map[string]kinds.Rules[*corev1.PersistentVolume]{
		"status": {ReadOnly: []string{"spec"}, Prepare: stampPhaseChange},
	},
	Columns: volumeColumns(),
})

func prepareVolume(r *kinds.Request, v, old *corev1.PersistentVolume) {
	if old == nil {
		v.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: requestTime(r)}
	}
	if !r.Enabled("VolumeAttributesClass") && (old == nil || old.Spec.VolumeAttributesClassName == nil) {
		v.Spec.VolumeAttributesClassName = nil
	}
}

func requestTime(r *kinds.Request) *metav1.Time { return new(metav1.NewTime(r.Now).Rfc3339Copy()) }

// stampPhaseChange keeps lastPhaseTransitionTime for the writers that do not.
func stampPhaseChange(r *kinds.Request, v, old *corev1.PersistentVolume) {
	stamp, before := &v.Status.LastPhaseTransitionTime, old.Status.LastPhaseTransitionTime
	if *stamp == nil {
		*stamp = before.DeepCopy()
	}
	if v.Status.Phase != old.Status.Phase && (*stamp).Equal(before) {
		*stamp = requestTime(r)
	}
}

func invalidAffinityValues(v *corev1.PersistentVolume) field.ErrorList {
	if v.Spec.NodeAffinity == nil {
		return nil
	}
	return podspec.ValidateSelectorValues(v.Spec.NodeAffinity.Required, field.NewPath("spec", "nodeAffinity", "required"))
}

func validateVolume(r *kinds.Request, v, old *corev1.PersistentVolume) field.ErrorList {
	p := kinds.Problems{Errors: volumespec.Validate(r, v)}
	if metav1.HasAnnotation(v.ObjectMeta, corev1.MountOptionAnnotation) && !volumespec.TakesMountOptions(&v.Spec.PersistentVolumeSource) {
		p.Forbid(field.NewPath("metadata", "annotations", corev1.MountOptionAnnotation), "may not specify mount options for this volume type")
	}
	if r.AtLeast(33) && (old == nil || invalidAffinityValues(old) == nil) {
		p.Add(invalidAffinityValues(v)...)
	}
	if old == nil {
		return p.Errors
	}
	source, oldSource := v.Spec.PersistentVolumeSource.DeepCopy(), &old.Spec.PersistentVolumeSource
	if source.CSI != nil && oldSource.CSI != nil && oldSource.CSI.ControllerExpandSecretRef == nil {
		source.CSI.ControllerExpandSecretRef = nil // it may be added later
	}
	if !apiequality.Semantic.DeepEqual(source, oldSource) {
		p.Forbid(field.NewPath("spec", "persistentvolumesource"),
			"spec.persistentvolumesource is immutable after creation\n"+diff.Diff(oldSource, source))
	}
	p.Immutable(field.NewPath("volumeMode"), v.Spec.VolumeMode, old.Spec.VolumeMode)
	if old.Spec.NodeAffinity != nil && !sameNodes(v.Spec.NodeAffinity, old.Spec.NodeAffinity) {
		p.Invalid(field.NewPath("nodeAffinity"), v.Spec.NodeAffinity, "field is immutable, except for updating from beta label to GA")
	}
	return append(p.Errors, validateAttributesClassChange(r, v.Spec.VolumeAttributesClassName, old.Spec.VolumeAttributesClassName)...)
}

// sameNodes reports whether an affinity is the old one, but for beta labels that now have their stable names.
func sameNodes(affinity, old *corev1.VolumeNodeAffinity) bool {
	if affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) != len(old.Required.NodeSelectorTerms) {
		return false
	}
	stable := map[string]string{
		corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
		corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
		corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
		"beta.kubernetes.io/arch":           corev1.LabelArchStable,
		"beta.kubernetes.io/os":             corev1.LabelOSStable,
	}
	rename := func(had, wanted []corev1.NodeSelectorRequirement) {
		for i := range min(len(had), len(wanted)) {
			if stable[had[i].Key] == wanted[i].Key {
				had[i].Key = wanted[i].Key
			}
		}
	}
	renamed := old.DeepCopy()
	for i, term := range renamed.Required.NodeSelectorTerms {
		rename(term.MatchExpressions, affinity.Required.NodeSelectorTerms[i].MatchExpressions)
		rename(term.MatchFields, affinity.Required.NodeSelectorTerms[i].MatchFields)
	}
	return apiequality.Semantic.DeepEqual(affinity, renamed)
}

func validateAttributesClassChange(r *kinds.Request, class, old *string) field.ErrorList {
	var p kinds.Problems
	switch path := field.NewPath("spec", "volumeAttributesClassName"); {
	case ptr.Equal(class, old):
	case !r.Enabled("VolumeAttributesClass"):
		p.Forbid(path, "update is forbidden when the VolumeAttributesClass feature gate is disabled")
	case class == nil:
		p.Forbid(path, "update from non-nil value to nil is forbidden")
	}
	return p.Errors
}

func warnVolume(_ *kinds.Request, v, _ *corev1.PersistentVolume) []string {
	warnings := slices.Concat(
		warnReplacedAnnotation(v.ObjectMeta, corev1.BetaStorageClassAnnotation, "v1.8", "storageClassName"),
		warnReplacedAnnotation(v.ObjectMeta, corev1.MountOptionAnnotation, "v1.31", "mountOptions"),
	)
	if v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		warnings = append(warnings, "spec.persistentVolumeReclaimPolicy: The Recycle reclaim policy is deprecated. "+
			"Instead, the recommended approach is to use dynamic provisioning.")
	}
	if v.Spec.NodeAffinity != nil {
		terms := field.NewPath("spec", "nodeAffinity", "required", "nodeSelectorTerms")
		for i, term := range v.Spec.NodeAffinity.Required.NodeSelectorTerms {
			for j, expression := range term.MatchExpressions {
				warnings = append(warnings, podspec.WarnNodeLabel(terms.Index(i).Child("matchExpressions").Index(j).Child("key"), expression.Key)...)
			}
		}
	}
	removed := func(name string, set bool, deprecatedIn, goneIn int) {
		if set {
			warnings = append(warnings, fmt.Sprintf("spec.%s: deprecated in v1.%d, non-functional in v1.%d+", name, deprecatedIn, goneIn))
		}
	}
	removed("cephfs", v.Spec.CephFS != nil, 28, 31)
	removed("photonPersistentDisk", v.Spec.PhotonPersistentDisk != nil, 11, 16)
	removed("scaleIO", v.Spec.ScaleIO != nil, 16, 22)
	removed("storageOS", v.Spec.StorageOS != nil, 22, 25)
	removed("glusterfs", v.Spec.Glusterfs != nil, 25, 26)
	removed("rbd", v.Spec.RBD != nil, 28, 31)
	return warnings
}

func warnReplacedAnnotation(meta metav1.ObjectMeta, annotation, since, replacement string) []string {
	if !metav1.HasAnnotation(meta, annotation) {
		return nil
	}
	return []string{fmt.Sprintf("metadata.annotations[%s]: deprecated since %s; use %q attribute instead", annotation, since, replacement)}
}
