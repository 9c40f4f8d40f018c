// Package autoscaling holds the kinds of the autoscaling group. Objects are stored as v2.
package autoscaling

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{autoscalerV2, autoscalerV1} }

func info(version schema.GroupVersion) kinds.Info {
	return kinds.Info{
		GroupVersion: version, Name: "HorizontalPodAutoscaler", Resource: "horizontalpodautoscalers",
		ShortNames: []string{"hpa"}, Categories: []string{"all"}, Namespaced: true,
	}
}

var autoscalerV2 = kinds.Define(kinds.Spec[*autoscaler]{
	Info:    info(autoscalingv2.SchemeGroupVersion),
	Default: func(_ *release.Release, a *autoscaler) { setDefaults(a) },
	Rules: kinds.Rules[*autoscaler]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, a, old *autoscaler) {
			if old == nil {
				a.Status = autoscalingv2.HorizontalPodAutoscalerStatus{}
			}
		},
		Validate: validateAutoscaler,
	},
	Subresources: map[string]kinds.Rules[*autoscaler]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateStatus},
	},
	Columns: []kinds.Column[*autoscaler]{
		kinds.NameColumn[*autoscaler](),
		{Name: "Reference", Description: specDoc("scaleTargetRef"), Cell: func(a *autoscaler, _ time.Time) any {
			return a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name
		}},
		{Name: "Targets", Description: specDoc("metrics"), Cell: targetsCell},
		{Name: "MinPods", Description: specDoc("minReplicas"), Cell: minPodsCell},
		{Name: "MaxPods", Description: specDoc("maxReplicas"),
			Cell: func(a *autoscaler, _ time.Time) any { return int64(a.Spec.MaxReplicas) }},
		{Name: "Replicas", Description: autoscalingv2.HorizontalPodAutoscalerStatus{}.SwaggerDoc()["currentReplicas"],
			Cell: func(a *autoscaler, _ time.Time) any { return int64(a.Status.CurrentReplicas) }},
		kinds.AgeColumn[*autoscaler](),
	},
})

func specDoc(name string) string {
	return autoscalingv2.HorizontalPodAutoscalerSpec{}.SwaggerDoc()[name]
}

func setDefaults(a *autoscaler) {
	a.Annotations = withoutCarriers(a.Annotations)
	kinds.DefaultPointer(&a.Spec.MinReplicas, 1)
	if len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(defaultCPUPercent)}
	}
	behavior := a.Spec.Behavior
	if behavior == nil {
		return
	}
	fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
	allPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	defaultRules(&behavior.ScaleUp, fourPods, allPods)
	kinds.DefaultPointer(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
	// The window for scaling down is the controller's to choose.
	defaultRules(&behavior.ScaleDown, allPods)
}

func defaultRules(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	kinds.DefaultPointer(rules, autoscalingv2.HPAScalingRules{})
	kinds.DefaultPointer(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*rules).Policies == nil {
		(*rules).Policies = policies
	}
}

const defaultCPUPercent = 80

func cpuMetric(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.ResourceMetricSourceType,
		Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
		},
	}
}
