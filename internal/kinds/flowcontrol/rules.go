package flowcontrol

import (
	"fmt"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const wildcard = "*"

var knownVerbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"}

func validateRule(path *field.Path, rule flowcontrolv1.PolicyRulesWithSubjects) field.ErrorList {
	var errs field.ErrorList
	if len(rule.Subjects) == 0 {
		errs = append(errs, field.Required(path.Child("subjects"), "subjects must contain at least one value"))
	}
	for i, subject := range rule.Subjects {
		errs = append(errs, validateSubject(path.Child("subjects").Index(i), subject)...)
	}
	if len(rule.ResourceRules)+len(rule.NonResourceRules) == 0 {
		errs = append(errs, field.Required(path, "at least one of resourceRules and nonResourceRules has to be non-empty"))
	}
	for i, resources := range rule.ResourceRules {
		errs = append(errs, validateResourceRule(path.Child("resourceRules").Index(i), resources)...)
	}
	for i, urls := range rule.NonResourceRules {
		errs = append(errs, validateURLRule(path.Child("nonResourceRules").Index(i), urls)...)
	}
	return errs
}

func validateSubject(path *field.Path, subject flowcontrolv1.Subject) field.ErrorList {
	if errs := kinds.OneOf(path.Child("kind"), subject.Kind,
		flowcontrolv1.SubjectKindGroup, flowcontrolv1.SubjectKindServiceAccount, flowcontrolv1.SubjectKindUser); errs != nil {
		return errs
	}
	var errs field.ErrorList
	// chosen checks that a field is set exactly when the kind asks for it.
	chosen := func(name string, kind flowcontrolv1.SubjectKind, set bool) bool {
		switch {
		case subject.Kind == kind && !set:
			errs = append(errs, field.Required(path.Child(name), fmt.Sprintf("%s is required when subject kind is '%s'", name, kind)))
		case subject.Kind != kind && set:
			errs = append(errs, field.Forbidden(path.Child(name), fmt.Sprintf("%s is forbidden when subject kind is not '%s'", name, kind)))
		}
		return subject.Kind == kind && set
	}
	if chosen("serviceAccount", flowcontrolv1.SubjectKindServiceAccount, subject.ServiceAccount != nil) {
		errs = append(errs, validateAccount(path.Child("serviceAccount"), subject.ServiceAccount)...)
	}
	if chosen("user", flowcontrolv1.SubjectKindUser, subject.User != nil) {
		errs = append(errs, kinds.Required(path.Child("user", "name"), subject.User.Name)...)
	}
	if chosen("group", flowcontrolv1.SubjectKindGroup, subject.Group != nil) {
		errs = append(errs, kinds.Required(path.Child("group", "name"), subject.Group.Name)...)
	}
	return errs
}

func validateAccount(path *field.Path, account *flowcontrolv1.ServiceAccountSubject) field.ErrorList {
	errs := kinds.Required(path.Child("name"), account.Name)
	if account.Name != "" && account.Name != wildcard {
		errs = kinds.Invalid(path.Child("name"), account.Name, apivalidation.ValidateServiceAccountName(account.Name, false))
	}
	if account.Namespace == "" {
		return append(errs, field.Required(path.Child("namespace"), "must specify namespace for service account"))
	}
	return append(errs, kinds.Invalid(path.Child("namespace"), account.Namespace, apivalidation.ValidateNamespaceName(account.Namespace, false))...)
}

func validateResourceRule(path *field.Path, rule flowcontrolv1.ResourcePolicyRule) field.ErrorList {
	errs := slices.Concat(
		validateVerbs(path.Child("verbs"), rule.Verbs),
		kinds.WildcardList(path.Child("apiGroups"), rule.APIGroups, "api groups", "resource rules must supply at least one api group"),
		kinds.WildcardList(path.Child("resources"), rule.Resources, "resources", "resource rules must supply at least one resource"))
	path = path.Child("namespaces")
	if len(rule.Namespaces) > 0 || !rule.ClusterScope {
		errs = append(errs, kinds.WildcardList(path, rule.Namespaces, "namespaces",
			"resource rules that are not cluster scoped must supply at least one namespace")...)
	}
	if slices.Contains(rule.Namespaces, wildcard) {
		return errs
	}
	for i, namespace := range rule.Namespaces {
		for _, fault := range apivalidation.ValidateNamespaceName(namespace, false) {
			errs = append(errs, field.Invalid(path.Index(i), namespace, "each member of this list must be '*' or a DNS-1123 label; "+fault))
		}
	}
	return errs
}

func validateVerbs(path *field.Path, verbs []string) field.ErrorList {
	unknown := func(verb string) bool { return !slices.Contains(knownVerbs, verb) }
	if !slices.Contains(verbs, wildcard) && slices.ContainsFunc(verbs, unknown) {
		return field.ErrorList{field.NotSupported(path, verbs, knownVerbs)}
	}
	return kinds.WildcardList(path, verbs, "verbs", "verbs must contain at least one value")
}

func validateURLRule(path *field.Path, rule flowcontrolv1.NonResourcePolicyRule) field.ErrorList {
	errs := validateVerbs(path.Child("verbs"), rule.Verbs)
	path = path.Child("nonResourceURLs")
	errs = append(errs, kinds.WildcardList(path, rule.NonResourceURLs, "non-resource URLs", "nonResourceURLs must contain at least one value")...)
	if slices.Contains(rule.NonResourceURLs, wildcard) {
		return errs
	}
	for i, url := range rule.NonResourceURLs {
		if fault := urlFault(url); fault != "" {
			errs = append(errs, field.Invalid(path.Index(i), url, fault))
		}
	}
	return errs
}

func urlFault(url string) string {
	switch {
	case url == "":
		return "must not be empty"
	case !strings.HasPrefix(url, "/"):
		return "must start with slash"
	case strings.Contains(url, " "):
		return "must not contain white-space"
	case strings.Contains(url, "//"):
		return "must not contain double slash"
	case strings.Contains(strings.TrimSuffix(url, "/*"), wildcard):
		return "wildcard can only do suffix matching"
	}
	return ""
}
