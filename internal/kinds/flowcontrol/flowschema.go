package flowcontrol

import (
	"cmp"
	"fmt"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const defaultPrecedence = 1000

type flow = flowcontrolv1.FlowSchema

var flowSchema = kinds.Define(kinds.Spec[*flow]{
	Info: kinds.Info{GroupVersion: flowcontrolv1.SchemeGroupVersion, Name: "FlowSchema", Resource: "flowschemas"},
	Default: func(_ *release.Release, f *flow) {
		f.Spec.MatchingPrecedence = cmp.Or(f.Spec.MatchingPrecedence, defaultPrecedence)
	},
	Rules: kinds.Rules[*flow]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, f, old *flow) {
			if old == nil {
				f.Status = flowcontrolv1.FlowSchemaStatus{}
			}
		},
		Validate: validateFlow,
	},
	Subresources: map[string]kinds.Rules[*flow]{
		"status": {ReadOnly: kinds.AllButStatus, Validate: func(_ *kinds.Request, f, _ *flow) field.ErrorList {
			return validateConditionTypes(f.Status.Conditions, func(c flowcontrolv1.FlowSchemaCondition) string { return string(c.Type) })
		}},
	},
	SpecChanged: kinds.SpecDiffers[*flow],
	Columns: []kinds.Column[*flow]{
		kinds.NameColumn[*flow](),
		{Name: "PriorityLevel", Description: flowcontrolv1.PriorityLevelConfigurationReference{}.SwaggerDoc()["name"],
			Cell: func(f *flow, _ time.Time) any { return f.Spec.PriorityLevelConfiguration.Name }},
		{Name: "MatchingPrecedence", Description: flowcontrolv1.FlowSchemaSpec{}.SwaggerDoc()["matchingPrecedence"],
			Cell: func(f *flow, _ time.Time) any { return int64(f.Spec.MatchingPrecedence) }},
		{Name: "DistinguisherMethod", Description: flowcontrolv1.FlowSchemaSpec{}.SwaggerDoc()["distinguisherMethod"], Cell: distinguisherCell},
		kinds.AgeColumn[*flow](),
		{Name: "MissingPL", Description: "references a broken or non-existent PriorityLevelConfiguration", Cell: danglingCell},
	},
})

func distinguisherCell(f *flow, _ time.Time) any {
	if f.Spec.DistinguisherMethod == nil {
		return "<none>"
	}
	return string(f.Spec.DistinguisherMethod.Type)
}

func danglingCell(f *flow, _ time.Time) any {
	for _, condition := range f.Status.Conditions {
		if condition.Type == flowcontrolv1.FlowSchemaConditionDangling {
			return string(condition.Status)
		}
	}
	return "?"
}

func validateFlow(_ *kinds.Request, f, _ *flow) field.ErrorList {
	path, spec := field.NewPath("spec"), f.Spec
	errs := kinds.Invalid(path.Child("matchingPrecedence"), spec.MatchingPrecedence, precedenceFaults(f))
	if method := spec.DistinguisherMethod; method != nil {
		errs = append(errs, kinds.OneOf(path.Child("distinguisherMethod", "type"), method.Type,
			flowcontrolv1.FlowDistinguisherMethodByNamespaceType, flowcontrolv1.FlowDistinguisherMethodByUserType)...)
	}
	if level, path := spec.PriorityLevelConfiguration.Name, path.Child("priorityLevelConfiguration", "name"); level == "" {
		errs = append(errs, field.Required(path, "must reference a priority level"))
	} else {
		errs = append(errs, kinds.Invalid(path, level, validation.IsDNS1123Subdomain(level))...)
	}
	for i, rule := range spec.Rules {
		errs = append(errs, validateRule(path.Child("rules").Index(i), rule)...)
	}
	for _, mandatory := range bootstrap.MandatoryFlowSchemas {
		if mandatory.Name == f.Name && !apiequality.Semantic.DeepEqual(spec, mandatory.Spec) {
			errs = append(errs, field.Invalid(path, spec, fmt.Sprintf("spec of '%s' must equal the fixed value", f.Name)))
		}
	}
	return errs
}

func precedenceFaults(f *flow) []string {
	switch precedence := f.Spec.MatchingPrecedence; {
	case precedence <= 0:
		return []string{"must be a positive value"}
	case precedence > flowcontrolv1.FlowSchemaMaxMatchingPrecedence:
		return []string{fmt.Sprintf("must not be greater than %d", flowcontrolv1.FlowSchemaMaxMatchingPrecedence)}
	case precedence == 1 && f.Name != flowcontrolv1.FlowSchemaNameExempt:
		return []string{"only the schema named 'exempt' may have matchingPrecedence 1"}
	}
	return nil
}
