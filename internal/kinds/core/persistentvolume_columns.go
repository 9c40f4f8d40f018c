package core

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func volumeColumns() []kinds.Column[*corev1.PersistentVolume] {
	type volume = *corev1.PersistentVolume
	spec, status := corev1.PersistentVolumeSpec{}.SwaggerDoc(), corev1.PersistentVolumeStatus{}.SwaggerDoc()
	return []kinds.Column[volume]{
		kinds.NameColumn[volume](),
		{Name: "Capacity", Description: spec["capacity"], Cell: func(v volume, _ time.Time) any {
			return v.Spec.Capacity.Storage().String()
		}},
		{Name: "Access Modes", Description: spec["accessModes"], Cell: func(v volume, _ time.Time) any {
			return shortAccessModes(v.Spec.AccessModes)
		}},
		{Name: "Reclaim Policy", Description: spec["persistentVolumeReclaimPolicy"], Cell: func(v volume, _ time.Time) any {
			return string(v.Spec.PersistentVolumeReclaimPolicy)
		}},
		{Name: "Status", Description: status["phase"], Cell: func(v volume, _ time.Time) any {
			return phaseOrTerminating(v, string(v.Status.Phase))
		}},
		{Name: "Claim", Description: spec["claimRef"], Cell: func(v volume, _ time.Time) any {
			if v.Spec.ClaimRef == nil {
				return ""
			}
			return v.Spec.ClaimRef.Namespace + "/" + v.Spec.ClaimRef.Name
		}},
		{Name: "StorageClass", Description: spec["storageClassName"], Cell: func(v volume, _ time.Time) any {
			return storageClassOf(v, v.Spec.StorageClassName)
		}},
		{Name: "VolumeAttributesClass", Description: spec["volumeAttributesClassName"], Cell: func(v volume, _ time.Time) any {
			return ptr.Deref(v.Spec.VolumeAttributesClassName, "<unset>")
		}},
		{Name: "Reason", Description: status["reason"], Cell: func(v volume, _ time.Time) any { return v.Status.Reason }},
		kinds.AgeColumn[volume](),
		{Name: "VolumeMode", Priority: 1, Description: spec["volumeMode"], Cell: func(v volume, _ time.Time) any {
			return string(*v.Spec.VolumeMode)
		}},
	}
}

func claimColumns() []kinds.Column[*corev1.PersistentVolumeClaim] {
	type claim = *corev1.PersistentVolumeClaim
	spec, status := corev1.PersistentVolumeClaimSpec{}.SwaggerDoc(), corev1.PersistentVolumeClaimStatus{}.SwaggerDoc()
	ifBound := func(c claim, text string) string {
		if c.Spec.VolumeName == "" {
			return ""
		}
		return text
	}
	return []kinds.Column[claim]{
		kinds.NameColumn[claim](),
		{Name: "Status", Description: status["phase"], Cell: func(c claim, _ time.Time) any {
			return phaseOrTerminating(c, string(c.Status.Phase))
		}},
		{Name: "Volume", Description: spec["volumeName"], Cell: func(c claim, _ time.Time) any { return c.Spec.VolumeName }},
		{Name: "Capacity", Description: status["capacity"], Cell: func(c claim, _ time.Time) any {
			return ifBound(c, c.Status.Capacity.Storage().String())
		}},
		{Name: "Access Modes", Description: status["accessModes"], Cell: func(c claim, _ time.Time) any {
			return ifBound(c, shortAccessModes(c.Status.AccessModes))
		}},
		{Name: "StorageClass", Description: spec["storageClassName"], Cell: func(c claim, _ time.Time) any {
			return storageClassOf(c, ptr.Deref(c.Spec.StorageClassName, ""))
		}},
		{Name: "VolumeAttributesClass", Description: spec["volumeAttributesClassName"], Cell: func(c claim, _ time.Time) any {
			return ptr.Deref(c.Spec.VolumeAttributesClassName, "<unset>")
		}},
		kinds.AgeColumn[claim](),
		{Name: "VolumeMode", Priority: 1, Description: spec["volumeMode"], Cell: func(c claim, _ time.Time) any {
			return string(*c.Spec.VolumeMode)
		}},
	}
}

func phaseOrTerminating(obj metav1.Object, phase string) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return phase
}

// storageClassOf prefers the annotation that came before the field.
func storageClassOf(obj metav1.Object, inSpec string) string {
	if class, set := obj.GetAnnotations()[corev1.BetaStorageClassAnnotation]; set {
		return class
	}
	return inSpec
}

func shortAccessModes(modes []corev1.PersistentVolumeAccessMode) string {
	var short []string
	add := func(mode corev1.PersistentVolumeAccessMode, letters string) {
		if slices.Contains(modes, mode) {
			short = append(short, letters)
		}
	}
	add(corev1.ReadWriteOnce, "RWO")
	add(corev1.ReadOnlyMany, "ROX")
	add(corev1.ReadWriteMany, "RWX")
	add(corev1.ReadWriteOncePod, "RWOP")
	return strings.Join(short, ",")
}
