package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidateConditions checks standard conditions. It reports repeats and empty fields as Kubernetes 1.32 does,
// which apimachinery no longer does.
func ValidateConditions(path *field.Path, conditions []metav1.Condition) field.ErrorList {
	errs := Unique(path, "type", Map(conditions, func(c metav1.Condition) string { return c.Type }))
	return append(errs, Each(path, conditions, validateCondition)...)
}

func validateCondition(path *field.Path, condition metav1.Condition) field.ErrorList {
	errs := append(metavalidation.ValidateLabelName(condition.Type, path.Child("type")),
		OneOf(path.Child("status"), condition.Status, metav1.ConditionFalse, metav1.ConditionTrue, metav1.ConditionUnknown)...)
	condition.Type, condition.Status = "Checked", metav1.ConditionTrue
	for _, err := range metavalidation.ValidateCondition(condition, path) {
		if err.Type == field.ErrorTypeRequired {
			err.Detail = "must be set"
		}
		errs = append(errs, err)
	}
	return errs
}
