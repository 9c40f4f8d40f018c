package networking

import (
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	clusterScope   = networkingv1.IngressClassParametersReferenceScopeCluster
	namespaceScope = networkingv1.IngressClassParametersReferenceScopeNamespace

	maxControllerName = 250
)

var ingressClass = kinds.Define(kinds.Spec[*networkingv1.IngressClass]{
	Info: kinds.Info{GroupVersion: networkingv1.SchemeGroupVersion, Name: "IngressClass", Resource: "ingressclasses"},
	Default: func(_ *release.Release, c *networkingv1.IngressClass) {
		if c.Spec.Parameters != nil {
			kinds.DefaultPointer(&c.Spec.Parameters.Scope, clusterScope)
		}
	},
	Rules:       kinds.Rules[*networkingv1.IngressClass]{Validate: validateIngressClass},
	SpecChanged: kinds.SpecDiffers[*networkingv1.IngressClass],
	Columns: []kinds.Column[*networkingv1.IngressClass]{
		kinds.NameColumn[*networkingv1.IngressClass](),
		{
			Name: "Controller", Description: "The controller that implements the class",
			Cell: func(c *networkingv1.IngressClass, _ time.Time) any { return c.Spec.Controller },
		},
		{Name: "Parameters", Description: "The object that holds further settings", Cell: classParametersCell},
		kinds.AgeColumn[*networkingv1.IngressClass](),
	},
})

func validateIngressClass(_ *kinds.Request, c, old *networkingv1.IngressClass) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("spec", "controller")
	if len(c.Spec.Controller) > maxControllerName {
		errs = append(errs, field.TooLong(path, "", maxControllerName))
	}
	errs = append(errs, validation.IsDomainPrefixedPath(path, c.Spec.Controller)...)
	if c.Spec.Parameters != nil {
		errs = append(errs, validateClassParameters(c.Spec.Parameters, field.NewPath("spec", "parameters"))...)
	}
	if old != nil {
		errs = append(errs, apivalidation.ValidateImmutableField(c.Spec.Controller, old.Spec.Controller, path)...)
	}
	return errs
}

func validateClassParameters(p *networkingv1.IngressClassParametersReference, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		validateReference(p.APIGroup, p.Kind, p.Name, path),
		kinds.OneOf(path.Child("scope"), *p.Scope, clusterScope, namespaceScope),
	)
	switch at := path.Child("namespace"); {
	case *p.Scope == namespaceScope && p.Namespace == nil:
		errs = append(errs, field.Required(at, "`parameters.scope` is set to 'Namespace'"))
	case *p.Scope == namespaceScope:
		errs = append(errs, kinds.DNSLabel(at, *p.Namespace)...)
	case *p.Scope == clusterScope && p.Namespace != nil:
		errs = append(errs, field.Forbidden(at, "`parameters.scope` is set to 'Cluster'"))
	}
	return errs
}

func classParametersCell(c *networkingv1.IngressClass, _ time.Time) any {
	switch p := c.Spec.Parameters; {
	case p == nil:
		return "<none>"
	case p.APIGroup == nil:
		return p.Kind + "/" + p.Name
	default:
		return p.Kind + "." + *p.APIGroup + "/" + p.Name
	}
}
