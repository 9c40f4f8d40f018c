package admissionregistration

import (
	"cmp"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type binding = registrationv1.ValidatingAdmissionPolicyBinding

var policyBinding = kinds.Define(kinds.Spec[*binding]{
	Info:        info("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
	Default:     func(_ *release.Release, b *binding) { defaultMatch(b.Spec.MatchResources) },
	Rules:       kinds.Rules[*binding]{Validate: validateBinding},
	SpecChanged: kinds.SpecDiffers[*binding],
	Columns: []kinds.Column[*binding]{
		kinds.NameColumn[*binding](),
		{Name: "PolicyName", Description: "The policy that is bound", Cell: func(b *binding, _ time.Time) any { return b.Spec.PolicyName }},
		{Name: "ParamRef", Description: "The objects that give the policy its parameters", Cell: paramRefCell},
		kinds.AgeColumn[*binding](),
	},
})

func paramRefCell(b *binding, _ time.Time) any {
	switch param := b.Spec.ParamRef; {
	case param == nil:
		return "<unset>"
	case param.Name != "":
		return cmp.Or(param.Namespace, "*") + "/" + param.Name
	default:
		return param.Selector.String()
	}
}

func validateBinding(r *kinds.Request, b, _ *binding) field.ErrorList {
	path, spec := field.NewPath("spec"), b.Spec
	errs := kinds.Required(path.Child("policyName"), spec.PolicyName)
	if spec.PolicyName != "" {
		errs = kinds.Invalid(path.Child("policyName"), spec.PolicyName, validation.IsDNS1123Subdomain(spec.PolicyName))
	}
	match := "matchResources"
	if !r.AtLeast(32) {
		match = "matchResouces" // as 1.31 spells it
	}
	return slices.Concat(errs,
		validateParamRef(path.Child("paramRef"), spec.ParamRef),
		validateMatch(path.Child(match), spec.MatchResources),
		validateActions(path.Child("validationActions"), spec.ValidationActions))
}

func validateParamRef(path *field.Path, param *registrationv1.ParamRef) field.ErrorList {
	if param == nil {
		return nil
	}
	errs := append(validateObjectName(path.Child("name"), param.Name), kinds.ValidateSelector(path.Child("selector"), param.Selector)...)
	switch {
	case param.Name != "" && param.Selector != nil:
		const message = "name and selector are mutually exclusive"
		errs = append(errs, field.Forbidden(path.Child("name"), message), field.Forbidden(path.Child("selector"), message))
	case param.Name == "" && param.Selector == nil:
		errs = append(errs, field.Required(path, "one of name or selector must be specified"))
	}
	return append(errs, kinds.RequireOneOf(path.Child("parameterNotFoundAction"), ptr.Deref(param.ParameterNotFoundAction, ""),
		registrationv1.DenyAction, registrationv1.AllowAction)...)
}

func validateActions(path *field.Path, actions []registrationv1.ValidationAction) field.ErrorList {
	if len(actions) == 0 {
		return field.ErrorList{field.Required(path, "at least one validation action is required")}
	}
	var errs field.ErrorList
	for i, action := range actions {
		errs = append(errs, kinds.OneOf(path.Index(i), action, registrationv1.Audit, registrationv1.Deny, registrationv1.Warn)...)
	}
	errs = append(errs, kinds.Unique(path, "", actions)...)
	if slices.Contains(actions, registrationv1.Deny) && slices.Contains(actions, registrationv1.Warn) {
		errs = append(errs, field.Invalid(path, actions, "must not contain both Deny and Warn "+
			"(repeating the same validation failure information in the API response and headers serves no purpose)"))
	}
	return errs
}
