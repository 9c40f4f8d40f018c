package networking

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var ipAddress = kinds.Deprecate(kinds.Define(kinds.Spec[*networkingv1beta1.IPAddress]{
	Info: kinds.Info{
		GroupVersion: networkingv1beta1.SchemeGroupVersion, Name: "IPAddress", Resource: "ipaddresses",
		ShortNames: []string{"ip"}, ValidName: nameIsCanonicalIP,
	},
	Rules:       kinds.Rules[*networkingv1beta1.IPAddress]{Validate: validateIPAddress},
	Allocate:    checkAddressFree,
	Allocations: addressHeld,
	Columns: []kinds.Column[*networkingv1beta1.IPAddress]{
		kinds.NameColumn[*networkingv1beta1.IPAddress](),
		{Name: "ParentRef", Description: networkingv1beta1.IPAddressSpec{}.SwaggerDoc()["parentRef"], Cell: parentCell},
	},
}), 34, 37, "")

var stableIPAddress = kinds.Twin[*networkingv1.IPAddress, *networkingv1beta1.IPAddress](ipAddress, networkingv1.SchemeGroupVersion)

func nameIsCanonicalIP(name string, _ bool) []string {
	switch ip, err := netip.ParseAddr(name); {
	case err != nil:
		return []string{err.Error()}
	case ip.String() != name || ip.Zone() != "":
		return []string{"must be a canonical format IP address"}
	}
	return nil
}

func addressHeld(a *networkingv1beta1.IPAddress) []string {
	if kinds.ShowsClusterIP(a) {
		return nil
	}
	return []string{kinds.IPAllocation(a.Name)}
}

// checkAddressFree refuses the address of a Service, which holds it before its IPAddress is made.
func checkAddressFree(r *kinds.Request, a, _ *networkingv1beta1.IPAddress) error {
	if !kinds.ShowsClusterIP(a) && r.Taken(kinds.IPAllocation(a.Name)) {
		return apierrors.NewAlreadyExists(networkingv1beta1.Resource("ipaddresses"), a.Name)
	}
	return nil
}

func validateIPAddress(_ *kinds.Request, a, old *networkingv1beta1.IPAddress) field.ErrorList {
	parent, path := a.Spec.ParentRef, field.NewPath("spec", "parentRef")
	var errs field.ErrorList
	if old != nil {
		errs = apivalidation.ValidateImmutableField(parent, old.Spec.ParentRef, path)
	}
	if parent == nil {
		return append(errs, field.Required(path, ""))
	}
	if parent.Group != "" {
		errs = append(errs, kinds.DNSSubdomain(path.Child("group"), parent.Group)...)
	}
	return slices.Concat(errs,
		requireSegment(path.Child("resource"), parent.Resource, ""),
		requireSegment(path.Child("name"), parent.Name, ""),
		kinds.Invalid(path.Child("namespace"), parent.Namespace, kinds.NameIsPathSegment(parent.Namespace, false)))
}

func parentCell(a *networkingv1beta1.IPAddress, _ time.Time) any {
	parent := a.Spec.ParentRef
	text := strings.ToLower(schema.GroupResource{Group: parent.Group, Resource: parent.Resource}.String())
	if parent.Namespace != "" {
		text += "/" + parent.Namespace
	}
	return text + "/" + parent.Name
}
