package apps

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var replicaSet = kinds.Define(kinds.Spec[*appsv1.ReplicaSet]{
	Info: workloadInfo("ReplicaSet", "replicasets", "rs"),
	Default: func(r *release.Release, s *appsv1.ReplicaSet) {
		kinds.DefaultPointer(&s.Spec.Replicas, 1)
		podspec.DefaultTemplate(r, &s.Spec.Template)
	},
	Rules: kinds.Rules[*appsv1.ReplicaSet]{
		ReadOnly: []string{"status"}, Prepare: prepareReplicaSet, Validate: validateReplicaSet, Warn: podspec.WorkloadWarnings(replicaSetTemplate),
	},
	Subresources: map[string]kinds.Rules[*appsv1.ReplicaSet]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateReplicaSetStatus},
	},
	Scale: &kinds.Scale[*appsv1.ReplicaSet]{
		Get: func(s *appsv1.ReplicaSet) (int32, int32, string, error) {
			return scaleOf(s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector)
		},
		Set: func(s *appsv1.ReplicaSet, wanted int32) error { s.Spec.Replicas = &wanted; return nil },
	},
	SpecChanged: kinds.SpecDiffers[*appsv1.ReplicaSet],
	Columns: []kinds.Column[*appsv1.ReplicaSet]{
		kinds.NameColumn[*appsv1.ReplicaSet](),
		podspec.CountColumn("Desired", appsv1.ReplicaSetSpec{}.SwaggerDoc()["replicas"], func(s *appsv1.ReplicaSet) int32 { return *s.Spec.Replicas }),
		podspec.CountColumn("Current", appsv1.ReplicaSetStatus{}.SwaggerDoc()["replicas"], func(s *appsv1.ReplicaSet) int32 { return s.Status.Replicas }),
		podspec.CountColumn("Ready", appsv1.ReplicaSetStatus{}.SwaggerDoc()["readyReplicas"], func(s *appsv1.ReplicaSet) int32 { return s.Status.ReadyReplicas }),
		kinds.AgeColumn[*appsv1.ReplicaSet](),
		podspec.ContainersColumn(1, replicaSetTemplate),
		podspec.ImagesColumn(1, replicaSetTemplate),
		podspec.SelectorColumn(func(s *appsv1.ReplicaSet) string { return metav1.FormatLabelSelector(s.Spec.Selector) }),
	},
})

// replicaSetTemplate gives nil for a nil ReplicaSet.
func replicaSetTemplate(s *appsv1.ReplicaSet) *corev1.PodTemplateSpec {
	if s == nil {
		return nil
	}
	return &s.Spec.Template
}

func prepareReplicaSet(r *kinds.Request, s, old *appsv1.ReplicaSet) {
	if old == nil {
		s.Status = appsv1.ReplicaSetStatus{}
	}
	podspec.PrepareTemplate(r, &s.Spec.Template, replicaSetTemplate(old))
}

func validateReplicaSet(r *kinds.Request, s, old *appsv1.ReplicaSet) field.ErrorList {
	var p kinds.Problems
	p.Add(kinds.NotNegative(specPath.Child("replicas"), s.Spec.Replicas)...)
	p.Add(kinds.NotNegative(specPath.Child("minReadySeconds"), &s.Spec.MinReadySeconds)...)
	p.Add(validateReplicatedPods(r, s.Spec.Selector, &s.Spec.Template, replicaSetTemplate(old))...)
	if old != nil {
		p.Immutable(selectorPath, s.Spec.Selector, old.Spec.Selector)
	}
	return p.Errors
}

func validateReplicaSetStatus(_ *kinds.Request, s, _ *appsv1.ReplicaSet) field.ErrorList {
	status := &s.Status
	return podspec.ValidateReplicaCounts(status.ObservedGeneration, status.Replicas, status.ReadyReplicas, status.AvailableReplicas,
		podspec.Count{Field: "fullyLabeledReplicas", Value: status.FullyLabeledReplicas})
}
