package apps

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/claimspec"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// firstMinorCheckingStatefulPods is the first to check a StatefulSet's pod spec and claims before a pod is made.
const firstMinorCheckingStatefulPods = 34

// validateStatefulTemplate lets a pod spec that an earlier version left unchecked stay wrong.
func validateStatefulTemplate(r *kinds.Request, s, old *appsv1.StatefulSet) field.ErrorList {
	var was *corev1.PodTemplateSpec
	checked := r.AtLeast(firstMinorCheckingStatefulPods)
	if checked && old != nil {
		was = templateWithClaims(old)
		checked = len(podspec.ValidateTemplate(r, was, was, templatePath)) == 0
	}
	if !checked {
		return podspec.ValidateTemplateMetadata(r, &s.Spec.Template, templatePath)
	}
	return podspec.ValidateTemplate(r, templateWithClaims(s), was, templatePath)
}

// templateWithClaims has the volumes that the set's pods will have.
func templateWithClaims(s *appsv1.StatefulSet) *corev1.PodTemplateSpec {
	template := s.Spec.Template
	template.Spec.Volumes = nil
	add := func(volume corev1.Volume, among []corev1.Volume) {
		if !slices.ContainsFunc(among, func(v corev1.Volume) bool { return v.Name == volume.Name }) {
			template.Spec.Volumes = append(template.Spec.Volumes, volume)
		}
	}
	for _, claim := range s.Spec.VolumeClaimTemplates {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		add(corev1.Volume{Name: claim.Name, VolumeSource: source}, template.Spec.Volumes)
	}
	claims := template.Spec.Volumes
	for _, volume := range s.Spec.Template.Spec.Volumes {
		add(volume, claims)
	}
	return &template
}

// validateFixedFields checks, for a new set, what no update could put right.
func validateFixedFields(r *kinds.Request, spec *appsv1.StatefulSetSpec) (errs field.ErrorList) {
	if r.AtLeast(33) && spec.ServiceName != "" {
		errs = kinds.DNSLabel(specPath.Child("serviceName"), spec.ServiceName)
	}
	if r.AtLeast(firstMinorCheckingStatefulPods) {
		for i := range spec.VolumeClaimTemplates {
			errs = append(errs, claimspec.Validate(r, &spec.VolumeClaimTemplates[i].Spec, specPath.Child("volumeClaimTemplates").Index(i).Child("spec"))...)
		}
	}
	return errs
}
