package apps

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var deployment = kinds.Define(kinds.Spec[*appsv1.Deployment]{
	Info:    workloadInfo("Deployment", "deployments", "deploy"),
	Default: defaultDeployment,
	Rules:   kinds.Rules[*appsv1.Deployment]{ReadOnly: []string{"status"}, Prepare: prepareDeployment},
	Subresources: map[string]kinds.Rules[*appsv1.Deployment]{
		"status": {ReadOnly: []string{"spec", "metadata.labels"}},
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
