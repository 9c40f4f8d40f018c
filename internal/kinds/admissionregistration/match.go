package admissionregistration

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func defaultMatch(match *registrationv1.MatchResources) {
	if match == nil {
		return
	}
	defaultMatching(&match.MatchPolicy, &match.NamespaceSelector, &match.ObjectSelector)
	for _, rules := range [][]registrationv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for i := range rules {
			kinds.DefaultPointer(&rules[i].Scope, registrationv1.AllScopes)
		}
	}
}

func defaultMatching(policy **registrationv1.MatchPolicyType, namespaces, objects **metav1.LabelSelector) {
	kinds.DefaultPointer(policy, registrationv1.Equivalent)
	kinds.DefaultPointer(namespaces, metav1.LabelSelector{})
	kinds.DefaultPointer(objects, metav1.LabelSelector{})
}

func validateMatch(path *field.Path, match *registrationv1.MatchResources) field.ErrorList {
	if match == nil {
		return nil
	}
	return slices.Concat(
		validateMatchPolicy(path, *match.MatchPolicy),
		kinds.ValidateSelector(path.Child("namespaceSelector"), match.NamespaceSelector),
		kinds.ValidateSelector(path.Child("objectSelector"), match.ObjectSelector),
		kinds.Each(path.Child("resourceRules"), match.ResourceRules, validateNamedRule),
		kinds.Each(path.Child("excludeResourceRules"), match.ExcludeResourceRules, validateNamedRule))
}

func validateMatchPolicy(parent *field.Path, policy registrationv1.MatchPolicyType) field.ErrorList {
	return kinds.OneOf(parent.Child("matchPolicy"), policy, registrationv1.Equivalent, registrationv1.Exact)
}

func validateFailurePolicy(parent *field.Path, policy registrationv1.FailurePolicyType) field.ErrorList {
	return kinds.OneOf(parent.Child("failurePolicy"), policy, registrationv1.Fail, registrationv1.Ignore)
}

func validateNamedRule(path *field.Path, rule registrationv1.NamedRuleWithOperations) field.ErrorList {
	names := path.Child("resourceNames")
	return slices.Concat(
		kinds.Each(names, rule.ResourceNames, validateObjectName),
		kinds.Unique(names, "", rule.ResourceNames),
		validateRule(path, rule.RuleWithOperations))
}

func validateObjectName(path *field.Path, name string) field.ErrorList {
	return kinds.Invalid(path, name, content.IsPathSegmentName(name))
}

func validateRule(path *field.Path, rule registrationv1.RuleWithOperations) field.ErrorList {
	return slices.Concat(
		kinds.WildcardList(path.Child("operations"), rule.Operations, "operations", ""),
		kinds.Each(path.Child("operations"), rule.Operations, validateOperation),
		kinds.WildcardList(path.Child("apiGroups"), rule.APIGroups, "API groups", ""),
		kinds.WildcardList(path.Child("apiVersions"), rule.APIVersions, "API versions", ""),
		kinds.Each(path.Child("apiVersions"), rule.APIVersions, kinds.Required),
		validateResources(path.Child("resources"), rule.Resources),
		kinds.OneOf(path.Child("scope"), *rule.Scope, registrationv1.AllScopes, registrationv1.ClusterScope, registrationv1.NamespacedScope))
}

func validateOperation(path *field.Path, operation registrationv1.OperationType) field.ErrorList {
	return kinds.OneOf(path, operation,
		registrationv1.OperationAll, registrationv1.Connect, registrationv1.Create, registrationv1.Delete, registrationv1.Update)
}

// validateResources refuses entries that a wildcard already covers. As in Kubernetes, only a wildcard that comes
// first is noticed.
func validateResources(path *field.Path, resources []string) field.ErrorList {
	if len(resources) == 0 {
		return field.ErrorList{field.Required(path, "")}
	}
	var errs field.ErrorList
	earlier, lastPlain := map[string]bool{}, ""
	for i, entry := range resources {
		resource, subresource, nested := strings.Cut(entry, "/")
		switch {
		case entry == "":
			errs = append(errs, field.Required(path.Index(i), ""))
		case !nested:
			lastPlain = entry
		default:
			for _, wildcard := range []string{resource + "/*", "*/" + subresource} {
				if earlier[wildcard] {
					errs = append(errs, field.Invalid(path.Index(i), entry, fmt.Sprintf("if '%s' is present, must not specify %s", wildcard, entry)))
				}
			}
		}
		earlier[entry] = true
	}
	if earlier["*/*"] && len(resources) > 1 {
		errs = append(errs, field.Invalid(path, resources, "if '*/*' is present, must not specify other resources"))
	}
	if earlier["*"] && lastPlain != "*" {
		errs = append(errs, field.Invalid(path, resources, "if '*' is present, must not specify other resources without subresources"))
	}
	return errs
}
