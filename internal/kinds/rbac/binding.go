package rbac

import (
	"cmp"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var roleBinding = defineBinding(info("RoleBinding", "rolebindings", true),
	func(b *rbacv1.RoleBinding) grant { return grant{&b.RoleRef, b.Subjects} })

var clusterRoleBinding = defineBinding(info("ClusterRoleBinding", "clusterrolebindings", false),
	func(b *rbacv1.ClusterRoleBinding) grant { return grant{&b.RoleRef, b.Subjects} })

// grant points at the fields that both kinds of binding have.
type grant struct {
	role     *rbacv1.RoleRef
	subjects []rbacv1.Subject
}

func defineBinding[T interface {
	kinds.Object
	comparable
}](info kinds.Info, grantOf func(T) grant) *kinds.Kind {
	subjectColumn := func(kind string) kinds.Column[T] {
		return kinds.Column[T]{Name: kind + "s", Priority: 1, Description: kind + "s in the binding",
			Cell: func(b T, _ time.Time) any { return grantOf(b).subjectNames(kind) }}
	}
	return kinds.Define(kinds.Spec[T]{
		Info:    info,
		Default: func(_ *release.Release, b T) { grantOf(b).setDefaults() },
		Rules: kinds.Rules[T]{Validate: func(_ *kinds.Request, b, old T) field.ErrorList {
			var none T
			g := grantOf(b)
			errs := g.validate(info.Namespaced)
			if old != none && *g.role != *grantOf(old).role {
				errs = append(errs, field.Invalid(field.NewPath("roleRef"), *g.role, "cannot change roleRef"))
			}
			return errs
		}},
		Columns: []kinds.Column[T]{
			kinds.NameColumn[T](),
			{Name: "Role", Description: "The role that is granted", Cell: func(b T, _ time.Time) any {
				role := grantOf(b).role
				return role.Kind + "/" + role.Name
			}},
			kinds.AgeColumn[T](),
			subjectColumn(rbacv1.UserKind),
			subjectColumn(rbacv1.GroupKind),
			subjectColumn(rbacv1.ServiceAccountKind),
		},
	})
}

func (g grant) setDefaults() {
	g.role.APIGroup = cmp.Or(g.role.APIGroup, rbacv1.GroupName)
	for i, subject := range g.subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			g.subjects[i].APIGroup = cmp.Or(subject.APIGroup, rbacv1.GroupName)
		}
	}
}

func (g grant) validate(namespaced bool) field.ErrorList {
	path := field.NewPath("roleRef")
	roleKinds := []string{"ClusterRole"}
	if namespaced {
		roleKinds = []string{"Role", "ClusterRole"}
	}
	errs := kinds.OneOf(path.Child("apiGroup"), g.role.APIGroup, rbacv1.GroupName)
	errs = append(errs, kinds.OneOf(path.Child("kind"), g.role.Kind, roleKinds...)...)
	errs = append(errs, kinds.Required(path.Child("name"), g.role.Name)...)
	errs = append(errs, kinds.Invalid(path.Child("name"), g.role.Name, content.IsPathSegmentName(g.role.Name))...)
	for i, subject := range g.subjects {
		errs = append(errs, validateSubject(field.NewPath("subjects").Index(i), subject, namespaced)...)
	}
	return errs
}

func validateSubject(path *field.Path, subject rbacv1.Subject, namespaced bool) field.ErrorList {
	errs := kinds.Required(path.Child("name"), subject.Name)
	switch subject.Kind {
	case rbacv1.UserKind, rbacv1.GroupKind:
		return append(errs, kinds.OneOf(path.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName)...)
	case rbacv1.ServiceAccountKind:
		if subject.Name != "" {
			errs = kinds.Invalid(path.Child("name"), subject.Name, apivalidation.ValidateServiceAccountName(subject.Name, false))
		}
		errs = append(errs, kinds.OneOf(path.Child("apiGroup"), subject.APIGroup, "")...)
		if !namespaced && subject.Namespace == "" {
			errs = append(errs, field.Required(path.Child("namespace"), ""))
		}
		return errs
	}
	return append(errs, kinds.OneOf(path.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)...)
}

func (g grant) subjectNames(kind string) string {
	var names []string
	for _, subject := range g.subjects {
		switch {
		case subject.Kind != kind:
		case kind == rbacv1.ServiceAccountKind:
			names = append(names, subject.Namespace+"/"+subject.Name)
		default:
			names = append(names, subject.Name)
		}
	}
	return strings.Join(names, ", ")
}
