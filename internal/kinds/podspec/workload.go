package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// ValidateSelected refuses a template whose pods the workload would not select.
func ValidateSelected(selector labels.Selector, template *corev1.PodTemplateSpec, path *field.Path) field.ErrorList {
	if selector.Matches(labels.Set(template.Labels)) {
		return nil
	}
	return field.ErrorList{field.Invalid(path.Child("metadata", "labels"), template.Labels, "`selector` does not match template `labels`")}
}

// ValidateLongRunning refuses a template whose pods could end, for a kind that keeps them running.
func ValidateLongRunning(kind string, template *corev1.PodTemplateSpec, path *field.Path) field.ErrorList {
	errs := kinds.OneOf(path.Child("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		errs = append(errs, field.Forbidden(path.Child("spec", "activeDeadlineSeconds"), "activeDeadlineSeconds in "+kind+" is not Supported"))
	}
	return errs
}

// WorkloadWarnings is the usual Warn of a kind with a template at spec.template. An update that leaves the spec
// alone gets no warnings.
func WorkloadWarnings[T interface {
	kinds.Object
	comparable
}](template func(T) *corev1.PodTemplateSpec) func(r *kinds.Request, obj, old T) []string {
	return func(r *kinds.Request, obj, old T) []string {
		var none T
		if old != none && obj.GetGeneration() == old.GetGeneration() {
			return nil
		}
		warnings := TemplateWarnings(r, template(obj), field.NewPath("spec", "template"))
		if old == none {
			return append(NameWarnings(obj.GetName()), warnings...)
		}
		return warnings
	}
}

// Count is a number in a workload's status.
type Count struct {
	Field string
	Value int32
}

// ValidateCounts refuses negative numbers in a workload's status.
func ValidateCounts(observedGeneration int64, counts ...Count) field.ErrorList {
	path := field.NewPath("status")
	errs := kinds.NotNegative(path.Child("observedGeneration"), &observedGeneration)
	for _, count := range counts {
		errs = append(errs, kinds.NotNegative(path.Child(count.Field), &count.Value)...)
	}
	return errs
}

// ValidateReplicaCounts checks the status of a workload that counts replicas. Others are further subsets of them.
func ValidateReplicaCounts(observedGeneration int64, replicas, ready, available int32, others ...Count) field.ErrorList {
	path := field.NewPath("status")
	subsets := append(others, Count{"readyReplicas", ready}, Count{"availableReplicas", available})
	errs := ValidateCounts(observedGeneration, append([]Count{{"replicas", replicas}}, subsets...)...)
	for _, subset := range subsets {
		if subset.Value > replicas {
			errs = append(errs, field.Invalid(path.Child(subset.Field), subset.Value, "cannot be greater than status.replicas"))
		}
	}
	if available > ready {
		errs = append(errs, field.Invalid(path.Child("availableReplicas"), available, "cannot be greater than readyReplicas"))
	}
	return errs
}
