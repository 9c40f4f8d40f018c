package autoscaling

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	maxWindowSeconds = 3600
	maxPeriodSeconds = 1800
)

func validateAutoscaler(r *kinds.Request, a, old *autoscaler) field.ErrorList {
	var errs field.ErrorList
	path, spec := field.NewPath("spec"), a.Spec
	floor := int32(1)
	if r.Enabled("HPAScaleToZero") || old != nil && ptr.Deref(old.Spec.MinReplicas, 1) == 0 {
		floor = 0
	}
	least := *spec.MinReplicas
	if least < floor {
		errs = append(errs, field.Invalid(path.Child("minReplicas"), least, fmt.Sprintf("must be greater than or equal to %d", floor)))
	}
	if spec.MaxReplicas < 1 {
		errs = append(errs, field.Invalid(path.Child("maxReplicas"), spec.MaxReplicas, "must be greater than 0"))
	}
	if spec.MaxReplicas < least {
		errs = append(errs, field.Invalid(path.Child("maxReplicas"), spec.MaxReplicas, "must be greater than or equal to `minReplicas`"))
	}
	errs = append(errs, validateReference(path.Child("scaleTargetRef"), spec.ScaleTargetRef)...)
	if target := spec.ScaleTargetRef; r.AtLeast(34) && (old == nil || target.APIVersion != old.Spec.ScaleTargetRef.APIVersion || target.Kind != old.Spec.ScaleTargetRef.Kind) {
		errs = append(errs, validateTargetVersion(path.Child("scaleTargetRef", "apiVersion"), target)...)
	}
	for i, metric := range spec.Metrics {
		errs = append(errs, validateMetric(path.Child("metrics").Index(i), metric)...)
	}
	if least == 0 && !slices.ContainsFunc(spec.Metrics, needsNoPods) {
		errs = append(errs, field.Forbidden(path.Child("metrics"),
			"must specify at least one Object or External metric to support scaling to zero replicas"))
	}
	if spec.Behavior != nil {
		errs = append(errs, validateScalingRules(path.Child("behavior", "scaleUp"), spec.Behavior.ScaleUp)...)
		errs = append(errs, validateScalingRules(path.Child("behavior", "scaleDown"), spec.Behavior.ScaleDown)...)
	}
	return errs
}

func needsNoPods(metric autoscalingv2.MetricSpec) bool {
	return metric.Type == autoscalingv2.ObjectMetricSourceType || metric.Type == autoscalingv2.ExternalMetricSourceType
}

func validateReference(path *field.Path, reference autoscalingv2.CrossVersionObjectReference) field.ErrorList {
	return append(validateSegment(path.Child("kind"), reference.Kind, ""), validateSegment(path.Child("name"), reference.Name, "")...)
}

func validateTargetVersion(path *field.Path, target autoscalingv2.CrossVersionObjectReference) field.ErrorList {
	switch version, err := schema.ParseGroupVersion(target.APIVersion); {
	case err != nil:
		return field.ErrorList{field.Invalid(path, target.APIVersion, err.Error())}
	case version.Group == "" && target.Kind != "ReplicationController":
		return field.ErrorList{field.Invalid(path, target.APIVersion, "apiVersion must specify API group")}
	}
	return nil
}

// validateSegment checks a name that becomes part of a URL.
func validateSegment(path *field.Path, name, ifEmpty string) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(path, ifEmpty)}
	}
	return kinds.Invalid(path, name, content.IsPathSegmentName(name))
}

func validateScalingRules(path *field.Path, rules *autoscalingv2.HPAScalingRules) field.ErrorList {
	if rules == nil {
		return nil
	}
	window := ptr.Deref(rules.StabilizationWindowSeconds, 0)
	errs := atMost(path.Child("stabilizationWindowSeconds"), window, maxWindowSeconds)
	if window < 0 {
		errs = append(errs, field.Invalid(path.Child("stabilizationWindowSeconds"), window, "must be greater than or equal to zero"))
	}
	if rules.SelectPolicy != nil {
		errs = append(errs, kinds.OneOf(path.Child("selectPolicy"), *rules.SelectPolicy,
			autoscalingv2.DisabledPolicySelect, autoscalingv2.MaxChangePolicySelect, autoscalingv2.MinChangePolicySelect)...)
	}
	if len(rules.Policies) == 0 {
		errs = append(errs, field.Required(path.Child("policies"), "must specify at least one Policy"))
	}
	for i, policy := range rules.Policies {
		path := path.Child("policies").Index(i)
		errs = append(errs, slices.Concat(
			kinds.OneOf(path.Child("type"), policy.Type, autoscalingv2.PercentScalingPolicy, autoscalingv2.PodsScalingPolicy),
			aboveZero(path.Child("value"), policy.Value),
			aboveZero(path.Child("periodSeconds"), policy.PeriodSeconds),
			atMost(path.Child("periodSeconds"), policy.PeriodSeconds, maxPeriodSeconds),
		)...)
	}
	return errs
}

func aboveZero(path *field.Path, value int32) field.ErrorList {
	if value > 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, "must be greater than zero")}
}

func atMost(path *field.Path, value, limit int32) field.ErrorList {
	if value <= limit {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, fmt.Sprintf("must be less than or equal to %d", limit))}
}

func validateStatus(_ *kinds.Request, a, _ *autoscaler) field.ErrorList {
	return append(
		apivalidation.ValidateNonnegativeField(int64(a.Status.CurrentReplicas), field.NewPath("status", "currentReplicas")),
		apivalidation.ValidateNonnegativeField(int64(a.Status.DesiredReplicas), field.NewPath("status", "desiredReplicas"))...)
}
