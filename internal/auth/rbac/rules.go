package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// Everything returns rules that allow any request.
func Everything() []rbacv1.PolicyRule {
	all := []string{"*"}
	return []rbacv1.PolicyRule{{Verbs: all, APIGroups: all, Resources: all}, {Verbs: all, NonResourceURLs: all}}
}

// Allows reports whether any of the rules allows a request.
func Allows(rules []rbacv1.PolicyRule, a authorizer.Attributes) bool {
	for i := range rules {
		if ruleAllows(&rules[i], a) {
			return true
		}
	}
	return false
}

func ruleAllows(rule *rbacv1.PolicyRule, a authorizer.Attributes) bool {
	if !covers(rule.Verbs, a.GetVerb()) {
		return false
	}
	if !a.IsResourceRequest() {
		return slices.ContainsFunc(rule.NonResourceURLs, func(url string) bool {
			return url == a.GetPath() || strings.HasSuffix(url, "*") && strings.HasPrefix(a.GetPath(), strings.TrimRight(url, "*"))
		})
	}
	if !covers(rule.APIGroups, a.GetAPIGroup()) || len(rule.ResourceNames) > 0 && !slices.Contains(rule.ResourceNames, a.GetName()) {
		return false
	}
	if part := a.GetSubresource(); part != "" {
		return covers(rule.Resources, a.GetResource()+"/"+part) || slices.Contains(rule.Resources, "*/"+part)
	}
	return covers(rule.Resources, a.GetResource())
}

func covers(listed []string, value string) bool {
	return slices.Contains(listed, value) || slices.Contains(listed, "*")
}
