package networking

import (
	"cmp"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const classAnnotation = "kubernetes.io/ingress.class"

var ingress = kinds.Define(kinds.Spec[*networkingv1.Ingress]{
	Info: kinds.Info{
		GroupVersion: networkingv1.SchemeGroupVersion, Name: "Ingress", Resource: "ingresses",
		ShortNames: []string{"ing"}, Namespaced: true,
	},
	Rules: kinds.Rules[*networkingv1.Ingress]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, in, old *networkingv1.Ingress) {
			if old == nil {
				in.Status = networkingv1.IngressStatus{}
			}
		},
		Validate: validateIngress,
		Warn:     warnIngress,
	},
	Subresources: map[string]kinds.Rules[*networkingv1.Ingress]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateIngressStatus},
	},
	SpecChanged: kinds.SpecDiffers[*networkingv1.Ingress],
	Columns:     ingressColumns(),
})

func validateIngress(_ *kinds.Request, in, old *networkingv1.Ingress) field.ErrorList {
	var errs field.ErrorList
	spec, path := &in.Spec, field.NewPath("spec")
	if spec.DefaultBackend != nil {
		errs = validateBackend(spec.DefaultBackend, path.Child("defaultBackend"))
	} else if len(spec.Rules) == 0 {
		errs = append(errs, field.Invalid(path, spec.Rules, "either `defaultBackend` or `rules` must be specified"))
	}
	for i, rule := range spec.Rules {
		errs = append(errs, validateRule(rule, path.Child("rules").Index(i))...)
	}
	for i, tls := range spec.TLS {
		at := path.Child("tls").Index(i)
		for j, host := range tls.Hosts {
			errs = append(errs, validateHost(host, at.Child("hosts").Index(j))...)
		}
		if tls.SecretName != "" {
			errs = append(errs, kinds.DNSSubdomain(at.Child("secretName"), tls.SecretName)...)
		}
	}
	if class := spec.IngressClassName; class != nil {
		errs = append(errs, kinds.DNSSubdomain(path.Child("ingressClassName"), *class)...)
		if annotated, set := in.Annotations[classAnnotation]; old == nil && set && annotated != *class {
			errs = append(errs, field.Invalid(field.NewPath("annotations", classAnnotation), annotated,
				"must match `ingressClassName` when both are specified"))
		}
	}
	return errs
}

func validateHost(host string, path *field.Path) field.ErrorList {
	if strings.Contains(host, "*") {
		return kinds.Invalid(path, host, validation.IsWildcardDNS1123Subdomain(host))
	}
	return kinds.DNSSubdomain(path, host)
}

func validateRule(rule networkingv1.IngressRule, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if rule.Host != "" {
		errs = append(kinds.NotAnIP(path.Child("host"), rule.Host), validateHost(rule.Host, path.Child("host"))...)
	}
	if rule.HTTP == nil {
		return errs
	}
	path = path.Child("http", "paths")
	if len(rule.HTTP.Paths) == 0 {
		errs = append(errs, field.Required(path, ""))
	}
	for i, route := range rule.HTTP.Paths {
		at := path.Index(i)
		if route.PathType == nil {
			errs = append(errs, field.Required(at.Child("pathType"), "pathType must be specified"))
			continue
		}
		errs = append(errs, kinds.OneOf(at.Child("pathType"), *route.PathType,
			networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific, networkingv1.PathTypePrefix)...)
		errs = append(errs, kinds.Invalid(at.Child("path"), route.Path, pathProblems(*route.PathType, route.Path))...)
		errs = append(errs, validateBackend(&route.Backend, at.Child("backend"))...)
	}
	return errs
}

func pathProblems(pathType networkingv1.PathType, urlPath string) []string {
	var problems []string
	literal := pathType == networkingv1.PathTypeExact || pathType == networkingv1.PathTypePrefix
	if (literal || pathType == networkingv1.PathTypeImplementationSpecific && urlPath != "") && !strings.HasPrefix(urlPath, "/") {
		problems = append(problems, "must be an absolute path")
	}
	if !literal {
		return problems
	}
	for _, part := range []string{"//", "/./", "/../", "%2f", "%2F"} {
		if strings.Contains(urlPath, part) {
			problems = append(problems, "must not contain '"+part+"'")
		}
	}
	for _, end := range []string{"/..", "/."} {
		if strings.HasSuffix(urlPath, end) {
			problems = append(problems, "cannot end with '"+end+"'")
		}
	}
	return problems
}

func validateBackend(backend *networkingv1.IngressBackend, path *field.Path) field.ErrorList {
	service, resource := backend.Service, backend.Resource
	switch {
	case service != nil && resource != nil:
		return field.ErrorList{field.Invalid(path, "", "cannot set both resource and service backends")}
	case resource != nil:
		return validateReference(resource.APIGroup, resource.Kind, resource.Name, path.Child("resource"))
	case service == nil:
		return field.ErrorList{field.Invalid(path, "", "resource or service backend is required")}
	}
	errs := kinds.Invalid(path.Child("service", "name"), service.Name, validation.IsDNS1035Label(service.Name))
	if service.Name == "" {
		errs = field.ErrorList{field.Required(path.Child("service", "name"), "")}
	}
	switch port, at := service.Port, path.Child("service", "port"); {
	case port.Name != "" && port.Number != 0:
		return append(errs, field.Invalid(path, "", "cannot set both port name & port number"))
	case port.Name != "":
		return append(errs, kinds.Invalid(at.Child("name"), port.Name, validation.IsValidPortName(port.Name))...)
	case port.Number != 0:
		return append(errs, kinds.PortNumber(at.Child("number"), port.Number)...)
	}
	return append(errs, field.Required(path, "port name or number is required"))
}

// validateReference checks the apiGroup, kind and name fields that point to an object of any kind.
func validateReference(group *string, kind, name string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if group != nil {
		errs = kinds.DNSSubdomain(path.Child("apiGroup"), *group)
	}
	return slices.Concat(errs,
		requireSegment(path.Child("kind"), kind, "kind is required"),
		requireSegment(path.Child("name"), name, "name is required"))
}

func requireSegment(path *field.Path, text, whenMissing string) field.ErrorList {
	if text == "" {
		return field.ErrorList{field.Required(path, whenMissing)}
	}
	return kinds.Invalid(path, text, kinds.NameIsPathSegment(text, false))
}

func validateIngressStatus(_ *kinds.Request, in, _ *networkingv1.Ingress) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("status", "loadBalancer", "ingress")
	for i, entry := range in.Status.LoadBalancer.Ingress {
		errs = append(errs, kinds.LoadBalancerAddress(path.Index(i), entry.IP, entry.Hostname)...)
	}
	return errs
}

func warnIngress(_ *kinds.Request, in, old *networkingv1.Ingress) []string {
	if _, set := in.Annotations[classAnnotation]; set && old == nil && in.Spec.IngressClassName == nil {
		return []string{`annotation "` + classAnnotation + `" is deprecated, please use 'spec.ingressClassName' instead`}
	}
	return nil
}

func ingressColumns() []kinds.Column[*networkingv1.Ingress] {
	return []kinds.Column[*networkingv1.Ingress]{
		kinds.NameColumn[*networkingv1.Ingress](),
		{Name: "Class", Description: "The IngressClass that implements the ingress", Cell: func(in *networkingv1.Ingress, _ time.Time) any {
			return ptr.Deref(in.Spec.IngressClassName, "<none>")
		}},
		{Name: "Hosts", Description: "The hosts that requests are matched against", Cell: ingressHostsCell},
		{Name: "Address", Description: "The addresses of the load balancer", Cell: func(in *networkingv1.Ingress, _ time.Time) any {
			addresses := sets.New[string]()
			for _, entry := range in.Status.LoadBalancer.Ingress {
				addresses.Insert(cmp.Or(entry.IP, entry.Hostname))
			}
			return strings.Join(sets.List(addresses.Delete("")), ",")
		}},
		{Name: "Ports", Description: "The ports that are open", Cell: func(in *networkingv1.Ingress, _ time.Time) any {
			if len(in.Spec.TLS) > 0 {
				return "80, 443"
			}
			return "80"
		}},
		kinds.AgeColumn[*networkingv1.Ingress](),
	}
}

func ingressHostsCell(in *networkingv1.Ingress, _ time.Time) any {
	var hosts []string
	for _, rule := range in.Spec.Rules {
		if len(hosts) == kinds.CellItems {
			return kinds.Abridge(hosts, len(in.Spec.Rules))
		}
		if rule.Host != "" {
			hosts = append(hosts, rule.Host)
		}
	}
	return cmp.Or(strings.Join(hosts, ","), "*")
}
