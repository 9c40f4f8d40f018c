package rbac

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// CheckEscalation refuses a role or a binding that grants what its writer does not hold, unless the cluster's
// authorizer lets the writer escalate that role or bind it.
func (z Authorizer) CheckEscalation(ctx context.Context, cluster authorizer.UnconditionalAuthorizer, a admission.Attributes) error {
	written := partsOf(a.GetObject())
	if written == (parts{}) || onlyReleases(a) {
		return nil
	}
	special := authorizer.AttributesRecord{
		User: a.GetUserInfo(), Verb: "escalate", ResourceRequest: true, APIGroup: rbacv1.GroupName, APIVersion: a.GetResource().Version,
		Resource: a.GetResource().Resource, Namespace: a.GetNamespace(), Name: a.GetName(),
	}
	if written.role != nil {
		special.Verb, special.Resource, special.Name = "bind", resourceOf(*written.role).Resource, written.role.Name
	} else if info, ok := request.RequestInfoFrom(ctx); ok {
		special.Name = info.Name // a create is authorized without a name
	}
	if decision, _, _ := cluster.Authorize(ctx, special); decision == authorizer.DecisionAllow {
		return nil
	}
	var objection error
	if written.role != nil {
		rules, err := z.rulesOfRole(ctx, *written.role, a.GetNamespace())
		if apierrors.IsNotFound(err) && a.GetOperation() == admission.Update {
			return apierrors.NewNotFound(a.GetResource().GroupResource(), a.GetName())
		} else if err != nil {
			return err
		}
		objection = z.holds(ctx, a.GetUserInfo(), a.GetNamespace(), rules)
	} else {
		objection = z.holds(ctx, a.GetUserInfo(), a.GetNamespace(), *written.rules)
	}
	if objection == nil && (written.gathers() || partsOf(a.GetOldObject()).gathers()) && z.holds(ctx, a.GetUserInfo(), "", Everything()) != nil {
		objection = errors.New("must have cluster-admin privileges to use the aggregationRule")
	}
	if objection != nil {
		return apierrors.NewForbidden(a.GetResource().GroupResource(), a.GetName(), objection)
	}
	return nil
}

func (p parts) gathers() bool { return p.aggregation != nil && *p.aggregation != nil }

// onlyReleases reports whether an update changes no more than a garbage collector would.
func onlyReleases(a admission.Attributes) bool {
	old, ok := a.GetOldObject().(client.Object)
	if !ok {
		return false
	}
	rest := object.Shallow(a.GetObject().(client.Object))
	rest.SetOwnerReferences(old.GetOwnerReferences())
	rest.SetFinalizers(old.GetFinalizers())
	rest.SetManagedFields(old.GetManagedFields())
	return apiequality.Semantic.DeepEqual(rest, old)
}

func (z Authorizer) holds(ctx context.Context, who user.Info, namespace string, rules []rbacv1.PolicyRule) error {
	held, unresolved := z.Rules(ctx, who, namespace)
	covered, missing := validation.Covers(held, rules)
	if covered {
		return nil
	}
	message := fmt.Sprintf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held:\n%s",
		who.GetName(), who.GetGroups(), strings.Join(describe(missing), "\n"))
	if unresolved != nil {
		message += fmt.Sprintf("; resolution errors: [%v]", unresolved)
	}
	return errors.New(message)
}

// describe takes rules of one verb each, and gives one line to all the verbs of a resource.
func describe(rules []rbacv1.PolicyRule) []string {
	var lines []string
	verbs := map[string][]string{}
	for _, rule := range rules {
		var target string
		for i, values := range [][]string{rule.APIGroups, rule.Resources, rule.NonResourceURLs, rule.ResourceNames} {
			if len(values) > 0 {
				target += fmt.Sprintf("%s:%q, ", []string{"APIGroups", "Resources", "NonResourceURLs", "ResourceNames"}[i], values)
			}
		}
		if len(rule.NonResourceURLs) > 0 {
			lines = append(lines, fmt.Sprintf("{%sVerbs:%q}", target, rule.Verbs))
		} else {
			addTo := verbs[target]
			addMissing(&addTo, rule.Verbs)
			verbs[target] = addTo
		}
	}
	for target, all := range verbs {
		lines = append(lines, fmt.Sprintf("{%sVerbs:%q}", target, all))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
