package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var role = kinds.Define(kinds.Spec[*rbacv1.Role]{
	Info: info("Role", "roles", true),
	Rules: kinds.Rules[*rbacv1.Role]{Validate: func(_ *kinds.Request, r, _ *rbacv1.Role) field.ErrorList {
		return validateRules(r.Rules, true)
	}},
})

var clusterRole = kinds.Define(kinds.Spec[*rbacv1.ClusterRole]{
	Info: info("ClusterRole", "clusterroles", false),
	Rules: kinds.Rules[*rbacv1.ClusterRole]{Validate: func(_ *kinds.Request, r, _ *rbacv1.ClusterRole) field.ErrorList {
		return append(validateRules(r.Rules, false), validateAggregation(r.AggregationRule)...)
	}},
})

func validateRules(rules []rbacv1.PolicyRule, namespaced bool) field.ErrorList {
	var errs field.ErrorList
	for i, rule := range rules {
		path := field.NewPath("rules").Index(i)
		if len(rule.Verbs) == 0 {
			errs = append(errs, field.Required(path.Child("verbs"), "verbs must contain at least one value"))
		}
		if urls := rule.NonResourceURLs; len(urls) > 0 {
			path := path.Child("nonResourceURLs")
			if namespaced {
				errs = append(errs, field.Invalid(path, urls, "namespaced rules cannot apply to non-resource URLs"))
			}
			if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
				errs = append(errs, field.Invalid(path, urls, "rules cannot apply to both regular resources and non-resource URLs"))
			}
			continue
		}
		if len(rule.APIGroups) == 0 {
			errs = append(errs, field.Required(path.Child("apiGroups"), "resource rules must supply at least one api group"))
		}
		if len(rule.Resources) == 0 {
			errs = append(errs, field.Required(path.Child("resources"), "resource rules must supply at least one resource"))
		}
	}
	return errs
}

func validateAggregation(rule *rbacv1.AggregationRule) field.ErrorList {
	if rule == nil {
		return nil
	}
	path := field.NewPath("aggregationRule", "clusterRoleSelectors")
	if len(rule.ClusterRoleSelectors) == 0 {
		return field.ErrorList{field.Required(path, "at least one clusterRoleSelector required if aggregationRule is non-nil")}
	}
	var errs field.ErrorList
	for i, selector := range rule.ClusterRoleSelectors {
		errs = append(errs, kinds.ValidateSelector(path.Index(i), &selector)...)
		if _, err := metav1.LabelSelectorAsSelector(&selector); err != nil {
			errs = append(errs, field.Invalid(path.Index(i), selector, "invalid label selector."))
		}
	}
	return errs
}
