// Package authorization holds the kinds of authorization.k8s.io.
package authorization

import (
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

type (
	review      = authorizationv1.SubjectAccessReview
	localReview = authorizationv1.LocalSubjectAccessReview
	selfReview  = authorizationv1.SelfSubjectAccessReview
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{localAccessReview, selfAccessReview, selfRulesReview, accessReview}
}

func info(name, resource string, namespaced bool) kinds.Info {
	return kinds.Info{
		GroupVersion: authorizationv1.SchemeGroupVersion, Name: name, Resource: resource, Namespaced: namespaced, Transient: true,
	}
}

var accessReview = kinds.Define(kinds.Spec[*review]{
	Info: info("SubjectAccessReview", "subjectaccessreviews", false),
	Rules: kinds.Rules[*review]{
		Prepare: func(r *kinds.Request, a, _ *review) { dropSelectors(r, a.Spec.ResourceAttributes) },
		Validate: func(_ *kinds.Request, a, _ *review) field.ErrorList {
			return append(validateSpec(a.Spec), validateNoMetadata(a.ObjectMeta, "must be empty")...)
		},
	},
})

var localAccessReview = kinds.Define(kinds.Spec[*localReview]{
	Info: info("LocalSubjectAccessReview", "localsubjectaccessreviews", true),
	Rules: kinds.Rules[*localReview]{
		Prepare:  func(r *kinds.Request, a, _ *localReview) { dropSelectors(r, a.Spec.ResourceAttributes) },
		Validate: validateLocalReview,
	},
})

var selfAccessReview = kinds.Define(kinds.Spec[*selfReview]{
	Info: info("SelfSubjectAccessReview", "selfsubjectaccessreviews", false),
	Rules: kinds.Rules[*selfReview]{
		Prepare: func(r *kinds.Request, a, _ *selfReview) { dropSelectors(r, a.Spec.ResourceAttributes) },
		Validate: func(_ *kinds.Request, a, _ *selfReview) field.ErrorList {
			return slices.Concat(
				validateOneTarget(a.Spec.ResourceAttributes, a.Spec.NonResourceAttributes),
				validateSelectors(a.Spec.ResourceAttributes),
				validateNoMetadata(a.ObjectMeta, "must be empty"))
		},
	},
})

var selfRulesReview = kinds.Define(kinds.Spec[*authorizationv1.SelfSubjectRulesReview]{
	Info: info("SelfSubjectRulesReview", "selfsubjectrulesreviews", false),
})

func dropSelectors(r *kinds.Request, attributes *authorizationv1.ResourceAttributes) {
	if attributes != nil && !r.Enabled("AuthorizeWithSelectors") {
		attributes.FieldSelector, attributes.LabelSelector = nil, nil
	}
}

func validateLocalReview(_ *kinds.Request, a, _ *localReview) field.ErrorList {
	rest := a.ObjectMeta
	rest.Namespace = ""
	errs := append(validateSpec(a.Spec), validateNoMetadata(rest, "must be empty except for namespace")...)
	if target := a.Spec.ResourceAttributes; target != nil && target.Namespace != a.Namespace {
		errs = append(errs, field.Invalid(field.NewPath("spec", "resourceAttributes", "namespace"), target.Namespace, "must match metadata.namespace"))
	}
	if target := a.Spec.NonResourceAttributes; target != nil {
		errs = append(errs, field.Invalid(field.NewPath("spec", "nonResourceAttributes"), target, "disallowed on this kind of request"))
	}
	return errs
}

func validateNoMetadata(meta metav1.ObjectMeta, message string) field.ErrorList {
	meta.ManagedFields = nil
	if apiequality.Semantic.DeepEqual(meta, metav1.ObjectMeta{}) {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("metadata"), meta, message)}
}

func validateSpec(spec authorizationv1.SubjectAccessReviewSpec) field.ErrorList {
	errs := validateOneTarget(spec.ResourceAttributes, spec.NonResourceAttributes)
	if spec.User == "" && len(spec.Groups) == 0 {
		errs = append(errs, field.Invalid(field.NewPath("spec", "user"), spec.User, "at least one of user or group must be specified"))
	}
	return append(errs, validateSelectors(spec.ResourceAttributes)...)
}

func validateOneTarget(resource *authorizationv1.ResourceAttributes, other *authorizationv1.NonResourceAttributes) field.ErrorList {
	switch {
	case resource != nil && other != nil:
		return field.ErrorList{field.Invalid(field.NewPath("spec", "nonResourceAttributes"), other,
			"cannot be specified in combination with resourceAttributes")}
	case resource == nil && other == nil:
		return field.ErrorList{field.Invalid(field.NewPath("spec", "resourceAttributes"), other,
			"exactly one of nonResourceAttributes or resourceAttributes must be specified")}
	}
	return nil
}

// validateSelectors lets unknown operators pass, since a newer client may send them.
func validateSelectors(attributes *authorizationv1.ResourceAttributes) field.ErrorList {
	if attributes == nil {
		return nil
	}
	var errs field.ErrorList
	path := field.NewPath("spec", "resourceAttributes")
	if s := attributes.FieldSelector; s != nil {
		errs = validateSelector(path.Child("fieldSelector"), s.RawSelector, s.Requirements,
			metavalidation.ValidateFieldSelectorRequirement,
			metavalidation.FieldSelectorValidationOptions{AllowUnknownOperatorInRequirement: true})
	}
	if s := attributes.LabelSelector; s != nil {
		errs = append(errs, validateSelector(path.Child("labelSelector"), s.RawSelector, s.Requirements,
			metavalidation.ValidateLabelSelectorRequirement,
			metavalidation.LabelSelectorValidationOptions{AllowUnknownOperatorInRequirement: true})...)
	}
	return errs
}

func validateSelector[R, O any](path *field.Path, raw string, requirements []R, check func(R, O, *field.Path) field.ErrorList, options O) field.ErrorList {
	var errs field.ErrorList
	switch {
	case raw != "" && len(requirements) > 0:
		errs = append(errs, field.Invalid(path.Child("rawSelector"), raw, "may not specified at the same time as requirements"))
	case raw == "" && len(requirements) == 0:
		errs = append(errs, field.Required(path.Child("requirements"),
			fmt.Sprintf("when %s is specified, requirements or rawSelector is required", path)))
	}
	for i, requirement := range requirements {
		errs = append(errs, check(requirement, options, path.Child("requirements").Index(i))...)
	}
	return errs
}
