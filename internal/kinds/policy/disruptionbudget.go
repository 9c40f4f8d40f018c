// Package policy holds the kinds of the policy group.
package policy

import (
	"strconv"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

type budget = policyv1.PodDisruptionBudget

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{disruptionBudget} }

var disruptionBudget = kinds.Define(kinds.Spec[*budget]{
	Info: kinds.Info{
		GroupVersion: policyv1.SchemeGroupVersion, Name: "PodDisruptionBudget", Resource: "poddisruptionbudgets",
		ShortNames: []string{"pdb"}, Namespaced: true, RequireVersion: true, ValidName: kinds.NameIsPathSegment,
		AnyFinalizer: true,
	},
	Rules: kinds.Rules[*budget]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, b, old *budget) {
			if old == nil {
				b.Status = policyv1.PodDisruptionBudgetStatus{}
			}
		},
		Validate: validateBudget,
	},
	Subresources: map[string]kinds.Rules[*budget]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateBudgetStatus},
	},
	SpecChanged: kinds.SpecDiffers[*budget],
	Columns: []kinds.Column[*budget]{
		kinds.NameColumn[*budget](),
		{Name: "Min Available", Description: "The minimum number of pods that must be available.",
			Cell: func(b *budget, _ time.Time) any { return amountCell(b.Spec.MinAvailable) }},
		{Name: "Max Unavailable", Description: "The maximum number of pods that may be unavailable.",
			Cell: func(b *budget, _ time.Time) any { return amountCell(b.Spec.MaxUnavailable) }},
		{Name: "Allowed Disruptions", Type: "integer", Description: "Calculated number of pods that may be disrupted at this time.",
			Cell: func(b *budget, _ time.Time) any { return int64(b.Status.DisruptionsAllowed) }},
		kinds.AgeColumn[*budget](),
	},
})

func amountCell(amount *intstr.IntOrString) string {
	if amount == nil {
		return "N/A"
	}
	return amount.String()
}

func validateBudget(_ *kinds.Request, b, _ *budget) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("spec")
	if b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil {
		errs = append(errs, field.Invalid(path, b.Spec, "minAvailable and maxUnavailable cannot be both set"))
	}
	errs = append(errs, validateAmount(path.Child("minAvailable"), b.Spec.MinAvailable)...)
	errs = append(errs, validateAmount(path.Child("maxUnavailable"), b.Spec.MaxUnavailable)...)
	errs = append(errs, kinds.ValidateSelector(path.Child("selector"), b.Spec.Selector)...)
	if policy := b.Spec.UnhealthyPodEvictionPolicy; policy != nil {
		errs = append(errs, kinds.OneOf(path.Child("unhealthyPodEvictionPolicy"), *policy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)...)
	}
	return errs
}

func validateAmount(path *field.Path, amount *intstr.IntOrString) field.ErrorList {
	switch {
	case amount == nil:
		return nil
	case amount.Type == intstr.Int:
		return apivalidation.ValidateNonnegativeField(int64(amount.IntVal), path)
	}
	if faults := validation.IsValidPercent(amount.StrVal); len(faults) > 0 {
		return kinds.Invalid(path, *amount, faults)
	}
	// A number too large to parse comes back as the largest int.
	if percent, _ := strconv.Atoi(strings.TrimSuffix(amount.StrVal, "%")); percent > 100 {
		return field.ErrorList{field.Invalid(path, *amount, "must not be greater than 100%")}
	}
	return nil
}

func validateBudgetStatus(_ *kinds.Request, b, _ *budget) field.ErrorList {
	path := field.NewPath("status")
	errs := kinds.ValidateConditions(path.Child("conditions"), b.Status.Conditions)
	nonnegative := func(name string, count int32) {
		errs = append(errs, apivalidation.ValidateNonnegativeField(int64(count), path.Child(name))...)
	}
	nonnegative("disruptionsAllowed", b.Status.DisruptionsAllowed)
	nonnegative("currentHealthy", b.Status.CurrentHealthy)
	nonnegative("desiredHealthy", b.Status.DesiredHealthy)
	nonnegative("expectedPods", b.Status.ExpectedPods)
	return errs
}
