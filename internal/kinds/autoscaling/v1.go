package autoscaling

import (
	"encoding/json"
	"maps"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// What v1 has no field for travels as JSON in these annotations.
const (
	metricsCarrier        = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorCarrier       = "autoscaling.alpha.kubernetes.io/behavior"
	currentMetricsCarrier = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsCarrier     = "autoscaling.alpha.kubernetes.io/conditions"
)

var autoscalerV1 = kinds.View(kinds.Spec[*autoscalingv1.HorizontalPodAutoscaler]{
	Info: info(autoscalingv1.SchemeGroupVersion),
	Default: func(_ *release.Release, a *autoscalingv1.HorizontalPodAutoscaler) {
		kinds.DefaultPointer(&a.Spec.MinReplicas, 1)
	},
}, autoscalerV2, fromV1, toV1)

func toV1(stored *autoscaler) *autoscalingv1.HorizontalPodAutoscaler {
	a := stored.DeepCopy()
	out := &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: a.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(a.Spec.ScaleTargetRef),
			MinReplicas:    a.Spec.MinReplicas, MaxReplicas: a.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: a.Status.ObservedGeneration, LastScaleTime: a.Status.LastScaleTime,
			CurrentReplicas: a.Status.CurrentReplicas, DesiredReplicas: a.Status.DesiredReplicas,
		},
	}
	var others []autoscalingv1.MetricSpec
	for _, metric := range a.Spec.Metrics {
		source := metric.Resource
		if out.Spec.TargetCPUUtilizationPercentage == nil && metric.Type == autoscalingv2.ResourceMetricSourceType &&
			source != nil && source.Name == corev1.ResourceCPU && source.Target.AverageUtilization != nil {
			out.Spec.TargetCPUUtilizationPercentage = source.Target.AverageUtilization
			continue
		}
		others = append(others, metricToV1(metric))
	}
	for _, metric := range a.Status.CurrentMetrics {
		if source := metric.Resource; metric.Type == autoscalingv2.ResourceMetricSourceType &&
			source != nil && source.Name == corev1.ResourceCPU && source.Current.AverageUtilization != nil {
			out.Status.CurrentCPUUtilizationPercentage = source.Current.AverageUtilization
		}
	}
	carryList(&out.ObjectMeta, metricsCarrier, others)
	carryList(&out.ObjectMeta, currentMetricsCarrier, kinds.Map(a.Status.CurrentMetrics, metricStatusToV1))
	carryList(&out.ObjectMeta, conditionsCarrier, a.Status.Conditions)
	if b := a.Spec.Behavior; b != nil {
		carry(&out.ObjectMeta, behaviorCarrier, carriedBehavior{ScaleUp: rulesToV1(b.ScaleUp), ScaleDown: rulesToV1(b.ScaleDown)})
	}
	return out
}

func fromV1(served *autoscalingv1.HorizontalPodAutoscaler) *autoscaler {
	a := served.DeepCopy()
	out := &autoscaler{
		ObjectMeta: a.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(a.Spec.ScaleTargetRef),
			MinReplicas:    a.Spec.MinReplicas, MaxReplicas: a.Spec.MaxReplicas,
			Metrics: kinds.Map(carried[[]autoscalingv1.MetricSpec](a, metricsCarrier), metricFromV1),
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: a.Status.ObservedGeneration, LastScaleTime: a.Status.LastScaleTime,
			CurrentReplicas: a.Status.CurrentReplicas, DesiredReplicas: a.Status.DesiredReplicas,
			CurrentMetrics: kinds.Map(carried[[]autoscalingv1.MetricStatus](a, currentMetricsCarrier), metricStatusFromV1),
			Conditions:     carried[[]autoscalingv2.HorizontalPodAutoscalerCondition](a, conditionsCarrier),
		},
	}
	if percent := a.Spec.TargetCPUUtilizationPercentage; percent != nil {
		out.Spec.Metrics = append(out.Spec.Metrics, cpuMetric(*percent))
	}
	if percent := a.Status.CurrentCPUUtilizationPercentage; percent != nil && out.Status.CurrentMetrics == nil {
		out.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricStatus{
				Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: percent},
			},
		}}
	}
	if b := carried[carriedBehavior](a, behaviorCarrier); b != (carriedBehavior{}) {
		out.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: rulesFromV1(b.ScaleUp), ScaleDown: rulesFromV1(b.ScaleDown)}
	}
	setDefaults(out)
	return out
}

func carryList[T any](meta *metav1.ObjectMeta, carrier string, list []T) {
	if len(list) > 0 {
		carry(meta, carrier, list)
	}
}

func carry(meta *metav1.ObjectMeta, carrier string, value any) {
	// API types always have a JSON form.
	text, _ := json.Marshal(value)
	metav1.SetMetaDataAnnotation(meta, carrier, string(text))
}

// carried reads an annotation. As in Kubernetes, one that does not parse counts as absent.
func carried[T any](a *autoscalingv1.HorizontalPodAutoscaler, carrier string) T {
	var value, none T
	if json.Unmarshal([]byte(a.Annotations[carrier]), &value) != nil {
		return none
	}
	return value
}

func withoutCarriers(annotations map[string]string) map[string]string {
	kept := maps.Clone(annotations)
	for _, carrier := range []string{metricsCarrier, behaviorCarrier, currentMetricsCarrier, conditionsCarrier} {
		delete(kept, carrier)
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}

// The behavior annotation spells its keys as Go does, and leaves none out.
type (
	carriedBehavior struct{ ScaleUp, ScaleDown *carriedRules }
	carriedRules    struct {
		StabilizationWindowSeconds *int32
		SelectPolicy               *autoscalingv2.ScalingPolicySelect
		Policies                   []carriedPolicy
	}
	carriedPolicy struct {
		Type                 autoscalingv2.HPAScalingPolicyType
		Value, PeriodSeconds int32
	}
)

func rulesToV1(rules *autoscalingv2.HPAScalingRules) *carriedRules {
	if rules == nil {
		return nil
	}
	return &carriedRules{
		StabilizationWindowSeconds: rules.StabilizationWindowSeconds, SelectPolicy: rules.SelectPolicy,
		Policies: kinds.Map(rules.Policies, func(p autoscalingv2.HPAScalingPolicy) carriedPolicy { return carriedPolicy(p) }),
	}
}

func rulesFromV1(rules *carriedRules) *autoscalingv2.HPAScalingRules {
	if rules == nil {
		return nil
	}
	// The list is never nil: in v1, missing policies are refused and not defaulted.
	policies := make([]autoscalingv2.HPAScalingPolicy, len(rules.Policies))
	for i, policy := range rules.Policies {
		policies[i] = autoscalingv2.HPAScalingPolicy(policy)
	}
	return &autoscalingv2.HPAScalingRules{
		StabilizationWindowSeconds: rules.StabilizationWindowSeconds, SelectPolicy: rules.SelectPolicy, Policies: policies,
	}
}
