package autoscaling

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// metricSource is one of the fields of a metric, of which its type picks one.
type metricSource struct {
	kind     autoscalingv2.MetricSourceType
	name     string
	set      bool
	validate func(*field.Path, autoscalingv2.MetricSpec) field.ErrorList
}

func validateMetric(path *field.Path, metric autoscalingv2.MetricSpec) field.ErrorList {
	sources := []metricSource{
		{autoscalingv2.ObjectMetricSourceType, "object", metric.Object != nil, validateObjectSource},
		{autoscalingv2.ExternalMetricSourceType, "external", metric.External != nil, validateExternalSource},
		{autoscalingv2.PodsMetricSourceType, "pods", metric.Pods != nil, validatePodsSource},
		{autoscalingv2.ResourceMetricSourceType, "resource", metric.Resource != nil, validateResourceSource},
		{autoscalingv2.ContainerResourceMetricSourceType, "containerResource", metric.ContainerResource != nil, validateContainerSource},
	}
	var errs field.ErrorList
	if metric.Type == "" {
		errs = append(errs, field.Required(path.Child("type"), "must specify a metric source type"))
	}
	errs = append(errs, kinds.OneOf(path.Child("type"), metric.Type, "ContainerResource", "External", "Object", "Pods", "Resource")...)
	var set []metricSource
	for _, source := range sources {
		if source.set {
			set = append(set, source)
		} else if source.kind == metric.Type {
			errs = append(errs, field.Required(path.Child(source.name), "must populate information for the given metric source"))
		}
	}
	for i, source := range set {
		if i == 0 {
			errs = append(errs, source.validate(path.Child(source.name), metric)...)
		}
		if len(set) > 1 && source.kind != metric.Type {
			errs = append(errs, field.Forbidden(path.Child(source.name), "must populate the given metric source only"))
		}
	}
	return errs
}

func validateObjectSource(path *field.Path, metric autoscalingv2.MetricSpec) field.ErrorList {
	source := metric.Object
	errs := append(validateReference(path.Child("describedObject"), source.DescribedObject),
		validateNamedMetric(path, source.Metric, source.Target)...)
	if source.Target.Value == nil && source.Target.AverageValue == nil {
		errs = append(errs, field.Required(path.Child("target", "averageValue"), "must set either a target value or averageValue"))
	}
	return errs
}

func validateExternalSource(path *field.Path, metric autoscalingv2.MetricSpec) field.ErrorList {
	target := metric.External.Target
	errs := validateNamedMetric(path, metric.External.Metric, target)
	switch {
	case target.Value == nil && target.AverageValue == nil:
		errs = append(errs, field.Required(path.Child("target", "averageValue"), "must set either a target value for metric or a per-pod target"))
	case target.Value != nil && target.AverageValue != nil:
		errs = append(errs, field.Forbidden(path.Child("target", "value"), "may not set both a target value for metric and a per-pod target"))
	}
	return errs
}

func validatePodsSource(path *field.Path, metric autoscalingv2.MetricSpec) field.ErrorList {
	errs := validateNamedMetric(path, metric.Pods.Metric, metric.Pods.Target)
	if metric.Pods.Target.AverageValue == nil {
		errs = append(errs, field.Required(path.Child("target", "averageValue"), "must specify a positive target averageValue"))
	}
	return errs
}

func validateResourceSource(path *field.Path, metric autoscalingv2.MetricSpec) field.ErrorList {
	return validateResourceMetric(path, metric.Resource.Name, metric.Resource.Target)
}

func validateContainerSource(path *field.Path, metric autoscalingv2.MetricSpec) field.ErrorList {
	var errs field.ErrorList
	source := metric.ContainerResource
	if source.Name != "" {
		errs = podspec.ValidateContainerResourceName(source.Name, path.Child("name"))
	}
	if source.Container == "" {
		errs = append(errs, field.Required(path.Child("container"), "must specify a container"))
	} else {
		errs = append(errs, kinds.Invalid(path.Child("container"), source.Container, validation.IsDNS1123Label(source.Container))...)
	}
	return append(errs, validateResourceMetric(path, source.Name, source.Target)...)
}

func validateNamedMetric(path *field.Path, id autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget) field.ErrorList {
	return append(validateSegment(path.Child("metric", "name"), id.Name, "must specify a metric name"),
		validateTarget(path.Child("target"), target)...)
}

func validateResourceMetric(path *field.Path, name corev1.ResourceName, target autoscalingv2.MetricTarget) field.ErrorList {
	var errs field.ErrorList
	if name == "" {
		errs = append(errs, field.Required(path.Child("name"), "must specify a resource name"))
	}
	path = path.Child("target")
	errs = append(errs, validateTarget(path, target)...)
	switch {
	case target.AverageUtilization == nil && target.AverageValue == nil:
		errs = append(errs, field.Required(path.Child("averageUtilization"), "must set either a target raw value or a target utilization"))
	case target.AverageUtilization != nil && target.AverageValue != nil:
		errs = append(errs, field.Forbidden(path.Child("averageValue"), "may not set both a target raw value and a target utilization"))
	}
	return errs
}

func validateTarget(path *field.Path, target autoscalingv2.MetricTarget) field.ErrorList {
	var errs field.ErrorList
	if target.Type == "" {
		errs = append(errs, field.Required(path.Child("type"), "must specify a metric target type"))
	}
	if !slices.Contains([]autoscalingv2.MetricTargetType{"Utilization", "Value", "AverageValue"}, target.Type) {
		errs = append(errs, field.Invalid(path.Child("type"), target.Type, "must be either Utilization, Value, or AverageValue"))
	}
	if target.Value != nil && target.Value.Sign() <= 0 {
		errs = append(errs, field.Invalid(path.Child("value"), target.Value, "must be positive"))
	}
	if target.AverageValue != nil && target.AverageValue.Sign() <= 0 {
		errs = append(errs, field.Invalid(path.Child("averageValue"), target.AverageValue, "must be positive"))
	}
	if target.AverageUtilization != nil && *target.AverageUtilization < 1 {
		errs = append(errs, field.Invalid(path.Child("averageUtilization"), *target.AverageUtilization, "must be greater than 0"))
	}
	return errs
}
