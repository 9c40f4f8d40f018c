// Package rbac decides by roles and their bindings. It reads them from the cluster for each request, so a change
// holds for the next one.
package rbac

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Authorizer allows what a user's roles allow, and has no opinion on the rest.
type Authorizer struct{ Client client.Interface }

// holder is a user or a group in a namespace, which is "" for the whole cluster.
func holder(namespace, kind, name string) string { return namespace + "/" + kind + "/" + name }

func holderOf(binding client.Object, subject rbacv1.Subject) string {
	namespace := binding.GetNamespace()
	if subject.Kind != rbacv1.ServiceAccountKind {
		return holder(namespace, subject.Kind, subject.Name)
	}
	if subject.Namespace == "" {
		subject.Namespace = namespace
	}
	return holder(namespace, rbacv1.UserKind, serviceaccount.MakeUsername(subject.Namespace, subject.Name))
}

var byHolder = &client.Index{Keys: func(binding client.Object) []string {
	var keys []string
	for _, subject := range *partsOf(binding).subjects {
		keys = append(keys, holderOf(binding, subject))
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}}

// grant is a binding that applies to a user.
type grant struct {
	binding client.Object
	holders []string
	rules   []rbacv1.PolicyRule
}

// grants yields the cluster's bindings and then the namespace's, each in order of name.
func (z Authorizer) grants(ctx context.Context, who user.Info, namespace string) iter.Seq2[grant, error] {
	return func(yield func(grant, error) bool) {
		if z.grantsIn(ctx, client.ClusterRoleBindings.Resource, who, "", yield) && namespace != "" {
			z.grantsIn(ctx, client.RoleBindings.Resource, who, namespace, yield)
		}
	}
}

func (z Authorizer) grantsIn(ctx context.Context, resource client.Resource, who user.Info, namespace string, yield func(grant, error) bool) bool {
	holders := []string{holder(namespace, rbacv1.UserKind, who.GetName())}
	for _, group := range who.GetGroups() {
		holders = append(holders, holder(namespace, rbacv1.GroupKind, group))
	}
	var bindings []client.Object
	for _, key := range holders {
		found, err := z.Client.Lookup(ctx, resource, byHolder, key)
		if err != nil {
			return yield(grant{}, err)
		}
		bindings = append(bindings, found...)
	}
	slices.SortFunc(bindings, func(a, b client.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	for _, binding := range slices.Compact(bindings) {
		if binding.GetNamespace() != namespace { // a review may name a namespace with a slash in it
			continue
		}
		rules, err := z.rulesOfRole(ctx, *partsOf(binding).role, namespace)
		if !yield(grant{binding, holders, rules}, err) {
			return false
		}
	}
	return true
}

func (z Authorizer) rulesOfRole(ctx context.Context, ref rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error) {
	role, err := z.Client.Get(ctx, resourceOf(ref), namespace, ref.Name)
	if apierrors.IsNotFound(err) {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: rbacv1.GroupName, Resource: strings.ToLower(ref.Kind)}, ref.Name)
	}
	if err != nil {
		return nil, err
	}
	return *partsOf(role).rules, nil
}

func resourceOf(ref rbacv1.RoleRef) client.Resource {
	if ref.Kind == client.Roles.Kind {
		return client.Roles.Resource
	}
	return client.ClusterRoles.Resource
}

func (g grant) String() string {
	p := partsOf(g.binding)
	subject := (*p.subjects)[slices.IndexFunc(*p.subjects, func(s rbacv1.Subject) bool { return slices.Contains(g.holders, holderOf(g.binding, s)) })]
	kind, name, namespace := client.ClusterRoleBindings.Kind, g.binding.GetName(), g.binding.GetNamespace()
	if namespace != "" {
		kind, name = client.RoleBindings.Kind, name+"/"+namespace
	}
	if subject.Kind == rbacv1.ServiceAccountKind {
		if subject.Namespace != "" {
			namespace = subject.Namespace
		}
		subject.Name += "/" + namespace
	}
	return fmt.Sprintf("%s %q of %s %q to %s %q", kind, name, p.role.Kind, p.role.Name, subject.Kind, subject.Name)
}

// Authorize names, as its reason, the binding that allows the request, or else the roles that are missing.
func (z Authorizer) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	var errs []error
	for g, err := range z.grants(ctx, a.GetUser(), a.GetNamespace()) {
		if err != nil {
			errs = append(errs, err)
		} else if Allows(g.rules, a) {
			return authorizer.DecisionAllow, "RBAC: allowed by " + g.String(), nil
		}
	}
	if len(errs) > 0 {
		return authorizer.DecisionNoOpinion, "RBAC: " + utilerrors.NewAggregate(errs).Error(), nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

// Rules returns all that a user may do in a namespace. With an error, it still returns what it could find.
func (z Authorizer) Rules(ctx context.Context, who user.Info, namespace string) ([]rbacv1.PolicyRule, error) {
	var rules []rbacv1.PolicyRule
	var errs []error
	for g, err := range z.grants(ctx, who, namespace) {
		rules, errs = append(rules, g.rules...), append(errs, err)
	}
	return rules, utilerrors.NewAggregate(errs)
}
