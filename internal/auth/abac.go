package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

const policyVersion = "abac.authorization.kubernetes.io/v1beta1"

// policy is one line of an ABAC file.
type policy struct {
	User, Group, APIGroup, Resource, Namespace, NonResourcePath string
	Readonly                                                    bool
}

type policies []policy

func readPolicies(path string) (policies, error) {
	if path == "" {
		return nil, errors.New("it needs its policies: give --authorization-policy-file")
	}
	text, err := manifest.ReadText(path)
	if err != nil {
		return nil, err
	}
	var all policies
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var written struct {
			APIVersion, Kind string
			Spec             policy
		}
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.DisallowUnknownFields() // a misspelt "readonly" would allow writes
		if err := decoder.Decode(&written); err != nil || decoder.InputOffset() < int64(len(line)) || written.APIVersion != policyVersion || written.Kind != "Policy" {
			return nil, errors.Join(fmt.Errorf("%s:%d: a line must be one Policy of %s, in JSON", path, i+1, policyVersion), err)
		}
		all = append(all, written.Spec)
	}
	return all, nil
}

// appliesTo takes "*" for any user who has authenticated.
func (p policy) appliesTo(who user.Info) bool {
	if p.User == "*" || p.Group == "*" {
		p.User, p.Group = "", user.AllAuthenticated
	}
	return p.User+p.Group != "" && (p.User == "" || p.User == who.GetName()) && (p.Group == "" || slices.Contains(who.GetGroups(), p.Group))
}

func (all policies) Rules(_ context.Context, who user.Info, namespace string) ([]rbacv1.PolicyRule, error) {
	var rules []rbacv1.PolicyRule
	for _, p := range all {
		if !p.appliesTo(who) {
			continue
		}
		verbs := []string{"*"}
		if p.Readonly {
			verbs = []string{"get", "list", "watch"}
		}
		if p.Resource != "" && (p.Namespace == "*" || p.Namespace == namespace) {
			rules = append(rules, rbacv1.PolicyRule{Verbs: verbs, APIGroups: []string{p.APIGroup}, Resources: []string{p.Resource}})
		}
		if p.NonResourcePath != "" {
			rules = append(rules, rbacv1.PolicyRule{Verbs: verbs, NonResourceURLs: []string{p.NonResourcePath}})
		}
	}
	return rules, nil
}

// wholeResource hides the subresource, which ABAC does not tell from its resource.
type wholeResource struct{ authorizer.Attributes }

func (wholeResource) GetSubresource() string { return "" }

func (all policies) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if rules, _ := all.Rules(ctx, a.GetUser(), a.GetNamespace()); rbac.Allows(rules, wholeResource{a}) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "No policy matched.", nil
}
