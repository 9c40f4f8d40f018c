package rbac

import (
	_ "embed"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

//go:embed defaults.txt
var defaultsText string

const aggregateTo = "rbac.authorization.k8s.io/aggregate-to-"

// Default is a role or a binding that a cluster starts with.
type Default struct {
	Resource client.Resource
	Object   client.Object
}

// Defaults returns new copies of the default roles and bindings. The aggregated roles already hold their rules.
func Defaults(r *release.Release) []Default {
	var defaults []Default
	var clusterRoles []*rbacv1.ClusterRole
	var current client.Object // nil under an object whose gate is off
	for line := range strings.Lines(defaultsText) {
		text, gate, gated := strings.Cut(strings.TrimSpace(line), " if ")
		if text == "" || text[0] == '#' {
			continue
		}
		text, minors, _ := strings.Cut(text, " in ")
		on := r.Within(minors) && (!gated || r.Enabled(gate))
		if line[0] == '\t' {
			if on && current != nil {
				addDetail(current, strings.Fields(text))
			}
			continue
		}
		if current = nil; on {
			d := newDefault(strings.Fields(text))
			defaults, current = append(defaults, d), d.Object
			if role, ok := current.(*rbacv1.ClusterRole); ok {
				clusterRoles = append(clusterRoles, role)
			}
		}
	}
	// In order of name, admin precedes edit, which it gathers, and edit precedes view.
	for i := len(clusterRoles) - 1; i >= 0; i-- {
		if role := clusterRoles[i]; role.AggregationRule != nil {
			role.Rules = Aggregate(role, clusterRoles)
		}
	}
	return defaults
}

func newDefault(words []string) Default {
	meta := metav1.ObjectMeta{
		Labels:      map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"},
		Annotations: map[string]string{rbacv1.AutoUpdateAnnotationKey: "true"},
	}
	meta.Namespace, meta.Name = splitName(words[1])
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: strings.TrimSuffix(words[0], "Binding"), Name: words[len(words)-1]}
	switch words[0] {
	case client.ClusterRoles.Kind:
		return Default{client.ClusterRoles.Resource, &rbacv1.ClusterRole{ObjectMeta: meta}}
	case client.Roles.Kind:
		return Default{client.Roles.Resource, &rbacv1.Role{ObjectMeta: meta}}
	case client.ClusterRoleBindings.Kind:
		return Default{client.ClusterRoleBindings.Resource, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role}}
	default:
		return Default{client.RoleBindings.Resource, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role}}
	}
}

func splitName(text string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(text, "/"); ok {
		return namespace, name
	}
	return "", text
}

func addDetail(obj client.Object, words []string) {
	parts := partsOf(obj)
	switch words[0] {
	case "joins":
		obj.GetLabels()[aggregateTo+words[1]] = "true"
	case "gathers":
		selector := metav1.LabelSelector{MatchLabels: map[string]string{aggregateTo + words[1]: "true"}}
		*parts.aggregation = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{selector}}
	case rbacv1.UserKind, rbacv1.GroupKind:
		*parts.subjects = append(*parts.subjects, rbacv1.Subject{Kind: words[0], APIGroup: rbacv1.GroupName, Name: words[1]})
	case rbacv1.ServiceAccountKind:
		namespace, name := splitName(words[1])
		*parts.subjects = append(*parts.subjects, rbacv1.Subject{Kind: words[0], Namespace: namespace, Name: name})
	default:
		*parts.rules = append(*parts.rules, parseRule(words))
	}
}

func parseRule(words []string) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{Verbs: strings.Split(words[0], ",")}
	if len(words) == 2 {
		rule.NonResourceURLs = strings.Split(words[1], ",")
		return rule
	}
	rule.APIGroups, rule.Resources = strings.Split(words[1], ","), strings.Split(words[2], ",")
	if rule.APIGroups[0] == "-" {
		rule.APIGroups[0] = ""
	}
	if len(words) > 3 {
		rule.ResourceNames = strings.Split(words[3], ",")
	}
	return rule
}

// parts points into a role or a binding. What its kind lacks is nil.
type parts struct {
	rules       *[]rbacv1.PolicyRule
	aggregation **rbacv1.AggregationRule
	subjects    *[]rbacv1.Subject
	role        *rbacv1.RoleRef
}

func partsOf(obj any) parts {
	switch obj := obj.(type) {
	case *rbacv1.ClusterRole:
		return parts{rules: &obj.Rules, aggregation: &obj.AggregationRule}
	case *rbacv1.Role:
		return parts{rules: &obj.Rules}
	case *rbacv1.ClusterRoleBinding:
		return parts{subjects: &obj.Subjects, role: &obj.RoleRef}
	case *rbacv1.RoleBinding:
		return parts{subjects: &obj.Subjects, role: &obj.RoleRef}
	}
	return parts{}
}
