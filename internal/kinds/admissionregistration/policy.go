package admissionregistration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/jsonpath"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type policy = registrationv1.ValidatingAdmissionPolicy

var validatingPolicy = kinds.Define(kinds.Spec[*policy]{
	Info: info("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
	Default: func(_ *release.Release, p *policy) {
		kinds.DefaultPointer(&p.Spec.FailurePolicy, registrationv1.Fail)
		defaultMatch(p.Spec.MatchConstraints)
	},
	Rules: kinds.Rules[*policy]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, p, old *policy) {
			if old == nil {
				p.Status = registrationv1.ValidatingAdmissionPolicyStatus{}
			}
		},
		Validate: validatePolicy,
	},
	Subresources: map[string]kinds.Rules[*policy]{
		"status": {ReadOnly: kinds.AllButStatus, Validate: validatePolicyStatus},
	},
	SpecChanged: kinds.SpecDiffers[*policy],
	Columns: []kinds.Column[*policy]{
		kinds.NameColumn[*policy](),
		{Name: "Validations", Type: "integer", Description: "The number of validation rules in this policy",
			Cell: func(p *policy, _ time.Time) any { return int64(len(p.Spec.Validations)) }},
		{Name: "ParamKind", Description: "The kind of the objects that give this policy its parameters", Cell: paramKindCell},
		kinds.AgeColumn[*policy](),
	},
})

func paramKindCell(p *policy, _ time.Time) any {
	if p.Spec.ParamKind == nil {
		return "<unset>"
	}
	return p.Spec.ParamKind.APIVersion + "/" + p.Spec.ParamKind.Kind
}

func validatePolicy(r *kinds.Request, p, old *policy) field.ErrorList {
	path, spec := field.NewPath("spec"), p.Spec
	return slices.Concat(
		validateFailurePolicy(path, *spec.FailurePolicy),
		validateParamKind(path.Child("paramKind"), spec.ParamKind),
		validateConstraints(path.Child("matchConstraints"), spec.MatchConstraints),
		validatePolicyExpressions(r, p, old))
}

func validateConstraints(path *field.Path, match *registrationv1.MatchResources) field.ErrorList {
	if match == nil {
		return field.ErrorList{field.Required(path, "")}
	}
	errs := validateMatch(path, match)
	if len(match.ResourceRules) == 0 {
		errs = append(errs, field.Required(path.Child("resourceRules"), ""))
	}
	return errs
}

func validateParamKind(path *field.Path, param *registrationv1.ParamKind) field.ErrorList {
	if param == nil {
		return nil
	}
	errs := validateAPIVersion(path.Child("apiVersion"), param.APIVersion)
	if param.Kind == "" {
		return append(errs, field.Required(path.Child("kind"), ""))
	}
	return append(errs, invalidOnce(path.Child("kind"), param.Kind, "may have mixed case, but should otherwise match: ",
		validation.IsDNS1035Label(strings.ToLower(param.Kind)))...)
}

func validateAPIVersion(path *field.Path, text string) field.ErrorList {
	if text == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	parsed, err := schema.ParseGroupVersion(text)
	if err != nil {
		return field.ErrorList{field.Invalid(path, text, err.Error())}
	}
	var errs field.ErrorList
	if parsed.Group != "" {
		errs = invalidOnce(path, parsed.Group, "", validation.IsDNS1123Subdomain(parsed.Group))
	}
	if parsed.Version == "" {
		return append(errs, field.Invalid(path, text, "version must be specified"))
	}
	return append(errs, invalidOnce(path, parsed.Version, "", validation.IsDNS1035Label(parsed.Version))...)
}

// invalidOnce joins all faults into one error.
func invalidOnce(path *field.Path, value, prefix string, faults []string) field.ErrorList {
	if len(faults) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, prefix+strings.Join(faults, ","))}
}

func validatePolicyStatus(_ *kinds.Request, p, _ *policy) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("status")
	if checked := p.Status.TypeChecking; checked != nil {
		errs = kinds.Each(path.Child("typeChecking", "expressionWarnings"), checked.ExpressionWarnings, validateWarning)
	}
	return append(errs, kinds.ValidateConditions(path.Child("conditions"), p.Status.Conditions)...)
}

func validateWarning(path *field.Path, warning registrationv1.ExpressionWarning) field.ErrorList {
	reference := strings.TrimSpace(warning.FieldRef)
	errs := append(kinds.Required(path.Child("warning"), warning.Warning), kinds.Required(path.Child("fieldRef"), reference)...)
	if _, err := jsonpath.Parse("spec", "{"+reference+"}"); err != nil {
		errs = append(errs, field.Invalid(path.Child("fieldRef"), reference, fmt.Sprintf("invalid JSONPath: %v", err)))
	}
	return errs
}
