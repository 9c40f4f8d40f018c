package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var resourceQuota = kinds.Define(kinds.Spec[*corev1.ResourceQuota]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "ResourceQuota", Resource: "resourcequotas",
		ShortNames: []string{"quota"}, Namespaced: true, ReturnDeleted: true,
	},
	Default: func(_ *release.Release, q *corev1.ResourceQuota) {
		podspec.RoundUp(q.Spec.Hard, q.Status.Hard, q.Status.Used)
	},
	Rules: kinds.Rules[*corev1.ResourceQuota]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, q, old *corev1.ResourceQuota) {
			if old == nil {
				q.Status = corev1.ResourceQuotaStatus{}
			}
		},
		Validate: validateQuota,
	},
	Subresources: map[string]kinds.Rules[*corev1.ResourceQuota]{
		"status": {ReadOnly: []string{"spec"}, Validate: func(_ *kinds.Request, q, _ *corev1.ResourceQuota) field.ErrorList {
			return append(validateQuotaAmounts(q.Status.Hard, field.NewPath("status", "hard")),
				validateQuotaAmounts(q.Status.Used, field.NewPath("status", "used"))...)
		}},
	},
	Columns: []kinds.Column[*corev1.ResourceQuota]{
		kinds.NameColumn[*corev1.ResourceQuota](),
		kinds.AgeColumn[*corev1.ResourceQuota]().In("-32"),
		usageColumn("Request", "What is used and allowed of requests and of object counts", false),
		usageColumn("Limit", "What is used and allowed of limits", true),
		kinds.AgeColumn[*corev1.ResourceQuota]().In("33-"),
	},
})

func validateQuota(r *kinds.Request, q, old *corev1.ResourceQuota) field.ErrorList {
	spec, path := &q.Spec, field.NewPath("spec")
	p := kinds.Problems{Errors: validateQuotaAmounts(spec.Hard, path.Child("hard"))}
	for _, scope := range spec.Scopes {
		if !isKnownScope(r, scope) {
			p.Invalid(path.Child("scopes"), spec.Scopes, "unsupported scope")
		}
	}
	p.Invalid(path.Child("scopes"), spec.Scopes, scopeFaults(r, spec.Scopes, spec.Hard)...)
	if spec.ScopeSelector != nil {
		p.Add(validateScopeSelector(r, spec, path.Child("scopeSelector", "matchExpressions"))...)
	}
	if old != nil && !sets.New(spec.Scopes...).Equal(sets.New(old.Spec.Scopes...)) {
		p.Invalid(path.Child("scopes"), spec.Scopes, "field is immutable")
	}
	return p.Errors
}

func isStandardQuotaResource(name corev1.ResourceName) bool {
	return podspec.IsStandardResource(name) && name != corev1.ResourceStorage
}

func validateQuotaAmounts(amounts corev1.ResourceList, path *field.Path) field.ErrorList {
	var p kinds.Problems
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		at := path.Key(string(name))
		p.Add(podspec.ValidateResourceName(name, at)...)
		if !strings.Contains(string(name), "/") && !isStandardQuotaResource(name) {
			p.Invalid(at, name, "must be a standard resource for quota")
		}
		p.Add(podspec.ValidateQuantity(name, amounts[name], at)...)
	}
	return p.Errors
}

// isValuelessScope is true of the scopes that a pod is either in or not.
func isValuelessScope(scope corev1.ResourceQuotaScope) bool {
	return slices.Contains([]corev1.ResourceQuotaScope{
		corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeBestEffort,
		corev1.ResourceQuotaScopeNotBestEffort, corev1.ResourceQuotaScopeCrossNamespacePodAffinity,
	}, scope)
}

func isKnownScope(r *kinds.Request, scope corev1.ResourceQuotaScope) bool {
	return isValuelessScope(scope) || scope == corev1.ResourceQuotaScopePriorityClass ||
		scope == corev1.ResourceQuotaScopeVolumeAttributesClass && r.AtLeast(33)
}

func scopeCanTrack(scope corev1.ResourceQuotaScope, name corev1.ResourceName) bool {
	if scope == corev1.ResourceQuotaScopeVolumeAttributesClass {
		return name == corev1.ResourcePersistentVolumeClaims || name == corev1.ResourceRequestsStorage || !isStandardQuotaResource(name)
	}
	switch name {
	case corev1.ResourcePods:
		return true
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceRequestsCPU, corev1.ResourceRequestsMemory,
		corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory:
		return scope != corev1.ResourceQuotaScopeBestEffort
	}
	return !isStandardQuotaResource(name)
}

// scopeFaults finds scopes that cannot track the quota's resources, or that exclude each other.
func scopeFaults(r *kinds.Request, scopes []corev1.ResourceQuotaScope, hard corev1.ResourceList) []string {
	var faults []string
	set := sets.New(scopes...)
	for scope := range set {
		if !isKnownScope(r, scope) {
			continue
		}
		for name := range hard {
			if !scopeCanTrack(scope, name) {
				faults = append(faults, "unsupported scope applied to resource")
			}
		}
	}
	if set.HasAll(corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort) ||
		set.HasAll(corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating) {
		faults = append(faults, "conflicting scopes")
	}
	return slices.Compact(faults)
}

func validateScopeSelector(r *kinds.Request, spec *corev1.ResourceQuotaSpec, path *field.Path) field.ErrorList {
	var p kinds.Problems
	var scopes []corev1.ResourceQuotaScope
	for _, term := range spec.ScopeSelector.MatchExpressions {
		scopes = append(scopes, term.ScopeName)
		if !isKnownScope(r, term.ScopeName) {
			p.Invalid(path.Child("scopeName"), term.ScopeName, "unsupported scope")
		}
		if isValuelessScope(term.ScopeName) && term.Operator != corev1.ScopeSelectorOpExists {
			p.Invalid(path.Child("operator"), term.Operator, "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, "+
				"ResourceQuotaScopeNotTerminating, ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or "+
				"ResourceQuotaScopeCrossNamespacePodAffinity")
		}
		switch term.Operator {
		case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
			if len(term.Values) == 0 {
				p.Missing(path.Child("values"), "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector")
			}
		case corev1.ScopeSelectorOpExists, corev1.ScopeSelectorOpDoesNotExist:
			if len(term.Values) > 0 {
				p.Invalid(path.Child("values"), term.Values, "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector")
			}
		default:
			p.Invalid(path.Child("operator"), term.Operator, "not a valid selector operator")
		}
	}
	p.Invalid(path, scopes, scopeFaults(r, scopes, spec.Hard)...)
	return p.Errors
}

func usageColumn(title, description string, limits bool) kinds.Column[*corev1.ResourceQuota] {
	return kinds.Column[*corev1.ResourceQuota]{Name: title, Description: description, Cell: func(q *corev1.ResourceQuota, _ time.Time) any {
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(q.Status.Hard)) {
			if used, hard := q.Status.Used[name], q.Status.Hard[name]; strings.HasPrefix(string(name), "limits.") == limits {
				parts = append(parts, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
			}
		}
		return strings.Join(parts, ", ")
	}}
}
