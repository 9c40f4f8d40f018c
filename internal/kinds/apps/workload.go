package apps

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const defaultRevisionHistory = 10

func workloadInfo(name, resource, shortName string) kinds.Info {
	return kinds.Info{
		GroupVersion: appsv1.SchemeGroupVersion, Name: name, Resource: resource,
		ShortNames: []string{shortName}, Categories: []string{"all"}, Namespaced: true,
	}
}

// scaleOf gives a workload's scale.
func scaleOf(wanted *int32, current int32, selector *metav1.LabelSelector) (int32, int32, string, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return 0, 0, "", err
	}
	return *wanted, current, parsed.String(), nil
}

var (
	specPath     = field.NewPath("spec")
	selectorPath = specPath.Child("selector")
	templatePath = specPath.Child("template")
)

// validateSelector checks that a workload selects some pods and not all. The message calls the workload by noun.
func validateSelector(selector *metav1.LabelSelector, noun string) field.ErrorList {
	if selector == nil {
		return field.ErrorList{field.Required(selectorPath, "")}
	}
	errs := kinds.ValidateSelector(selectorPath, selector)
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		errs = append(errs, field.Invalid(selectorPath, selector, "empty selector is invalid for "+noun))
	}
	return errs
}

// validateReplicatedPods checks the selector and the template of a ReplicaSet, or of a Deployment that makes them.
func validateReplicatedPods(r *kinds.Request, selector *metav1.LabelSelector, template, old *corev1.PodTemplateSpec) field.ErrorList {
	errs := validateSelector(selector, "deployment")
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return append(errs, field.Invalid(selectorPath, selector, "invalid label selector"))
	}
	return slices.Concat(errs,
		podspec.ValidateSelected(parsed, template, templatePath),
		podspec.ValidateTemplate(r, template, old, templatePath),
		podspec.ValidateLongRunning("ReplicaSet", template, templatePath))
}

// validateCollisions checks the count that keeps the names of a workload's revisions apart.
func validateCollisions(count, old *int32) field.ErrorList {
	path := field.NewPath("status", "collisionCount")
	errs := kinds.NotNegative(path, count)
	if old != nil && (count == nil || *count < *old) {
		errs = append(errs, field.Invalid(path, ptr.Deref(count, 0), "cannot be decremented"))
	}
	return errs
}

// validateShare checks a number of pods that may also be a percentage.
func validateShare(path *field.Path, share *intstr.IntOrString) field.ErrorList {
	if share.Type == intstr.String {
		return kinds.Invalid(path, share, validation.IsValidPercent(share.StrVal))
	}
	return kinds.NotNegative(path, &share.IntVal)
}

func validateAtMostAll(path *field.Path, share *intstr.IntOrString) field.ErrorList {
	if share.Type == intstr.String && amountOf(share) > 100 {
		return field.ErrorList{field.Invalid(path, share, "must not be greater than 100%")}
	}
	return nil
}

// amountOf is the number in a share, with or without a percent sign. Anything else counts as 0.
func amountOf(share *intstr.IntOrString) int {
	if share.Type == intstr.String && len(validation.IsValidPercent(share.StrVal)) == 0 {
		return new(intstr.FromString(strings.TrimSuffix(share.StrVal, "%"))).IntValue()
	}
	return share.IntValue()
}
