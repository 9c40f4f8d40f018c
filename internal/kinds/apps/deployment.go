package apps

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var deployment = kinds.Define(kinds.Spec[*appsv1.Deployment]{
	Info:    workloadInfo("Deployment", "deployments", "deploy"),
	Default: defaultDeployment,
	Rules: kinds.Rules[*appsv1.Deployment]{
		ReadOnly: []string{"status"}, Prepare: prepareDeployment, Validate: validateDeployment, Warn: podspec.WorkloadWarnings(deploymentTemplate),
	},
	Subresources: map[string]kinds.Rules[*appsv1.Deployment]{
		"status": {ReadOnly: []string{"spec", "metadata.labels"}, Validate: validateDeploymentStatus},
	},
	Scale: &kinds.Scale[*appsv1.Deployment]{
		Get: func(d *appsv1.Deployment) (int32, int32, string, error) {
			return scaleOf(d.Spec.Replicas, d.Status.Replicas, d.Spec.Selector)
		},
		Set: func(d *appsv1.Deployment, wanted int32) error { d.Spec.Replicas = &wanted; return nil },
	},
	// Annotations count because the controller copies them to the ReplicaSets.
	SpecChanged: func(d, old *appsv1.Deployment) bool {
		return !maps.Equal(d.Annotations, old.Annotations) || kinds.SpecDiffers(d, old)
	},
	Columns: []kinds.Column[*appsv1.Deployment]{
		kinds.NameColumn[*appsv1.Deployment](),
		{Name: "Ready", Description: "How many of the wanted pods are ready.", Cell: func(d *appsv1.Deployment, _ time.Time) any {
			return fmt.Sprintf("%d/%d", d.Status.ReadyReplicas, *d.Spec.Replicas)
		}},
		{Name: "Up-to-date", Description: appsv1.DeploymentStatus{}.SwaggerDoc()["updatedReplicas"], Cell: func(d *appsv1.Deployment, _ time.Time) any {
			return int64(d.Status.UpdatedReplicas)
		}},
		{Name: "Available", Description: appsv1.DeploymentStatus{}.SwaggerDoc()["availableReplicas"], Cell: func(d *appsv1.Deployment, _ time.Time) any {
			return int64(d.Status.AvailableReplicas)
		}},
		kinds.AgeColumn[*appsv1.Deployment](),
		podspec.ContainersColumn(1, deploymentTemplate),
		podspec.ImagesColumn(1, deploymentTemplate),
		podspec.SelectorColumn(func(d *appsv1.Deployment) string { return metav1.FormatLabelSelector(d.Spec.Selector) }),
	},
})

// deploymentTemplate gives nil for a nil Deployment.
func deploymentTemplate(d *appsv1.Deployment) *corev1.PodTemplateSpec {
	if d == nil {
		return nil
	}
	return &d.Spec.Template
}

func defaultDeployment(r *release.Release, d *appsv1.Deployment) {
	kinds.DefaultPointer(&d.Spec.Replicas, 1)
	kinds.DefaultPointer(&d.Spec.RevisionHistoryLimit, defaultRevisionHistory)
	kinds.DefaultPointer(&d.Spec.ProgressDeadlineSeconds, 600)
	strategy := &d.Spec.Strategy
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		kinds.DefaultPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		kinds.DefaultPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		kinds.DefaultPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
	podspec.DefaultTemplate(r, &d.Spec.Template)
}

func prepareDeployment(r *kinds.Request, d, old *appsv1.Deployment) {
	if old == nil {
		d.Status = appsv1.DeploymentStatus{}
	}
	podspec.PrepareTemplate(r, &d.Spec.Template, deploymentTemplate(old))
}

func validateDeployment(r *kinds.Request, d, old *appsv1.Deployment) field.ErrorList {
	var p kinds.Problems
	spec, deadline := &d.Spec, specPath.Child("progressDeadlineSeconds")
	p.Add(kinds.NotNegative(specPath.Child("replicas"), spec.Replicas)...)
	p.Add(validateReplicatedPods(r, spec.Selector, &spec.Template, deploymentTemplate(old))...)
	p.Add(validateDeploymentStrategy(spec.Strategy)...)
	p.Add(kinds.NotNegative(specPath.Child("minReadySeconds"), &spec.MinReadySeconds)...)
	p.Add(kinds.NotNegative(specPath.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)...)
	p.Add(kinds.NotNegative(deadline, spec.ProgressDeadlineSeconds)...)
	if *spec.ProgressDeadlineSeconds <= spec.MinReadySeconds {
		p.Invalid(deadline, *spec.ProgressDeadlineSeconds, "must be greater than minReadySeconds")
	}
	if old != nil {
		p.Immutable(selectorPath, spec.Selector, old.Spec.Selector)
	}
	return p.Errors
}

func validateDeploymentStrategy(strategy appsv1.DeploymentStrategy) field.ErrorList {
	var p kinds.Problems
	path, rolling := specPath.Child("strategy"), strategy.RollingUpdate
	switch strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		if rolling != nil {
			p.Forbid(path.Child("rollingUpdate"), "may not be specified when strategy `type` is 'Recreate'")
		}
	case appsv1.RollingUpdateDeploymentStrategyType:
		unavailable := path.Child("rollingUpdate", "maxUnavailable")
		p.Add(validateShare(unavailable, rolling.MaxUnavailable)...)
		p.Add(validateShare(path.Child("rollingUpdate", "maxSurge"), rolling.MaxSurge)...)
		if amountOf(rolling.MaxUnavailable) == 0 && amountOf(rolling.MaxSurge) == 0 {
			p.Invalid(unavailable, rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
		p.Add(validateAtMostAll(unavailable, rolling.MaxUnavailable)...)
	default:
		p.Add(field.NotSupported(path, strategy, []string{"Recreate", "RollingUpdate"}))
	}
	return p.Errors
}

func validateDeploymentStatus(_ *kinds.Request, d, old *appsv1.Deployment) field.ErrorList {
	s := &d.Status
	return slices.Concat(
		kinds.NotNegative(field.NewPath("status", "unavailableReplicas"), &s.UnavailableReplicas),
		podspec.ValidateReplicaCounts(s.ObservedGeneration, s.Replicas, s.ReadyReplicas, s.AvailableReplicas,
			podspec.Count{Field: "updatedReplicas", Value: s.UpdatedReplicas}),
		validateCollisions(s.CollisionCount, old.Status.CollisionCount))
}
