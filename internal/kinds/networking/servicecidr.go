package networking

import (
	"net/netip"
	"strings"
	"time"

	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var serviceCIDR = kinds.Deprecate(kinds.Define(kinds.Spec[*networkingv1beta1.ServiceCIDR]{
	Info:         kinds.Info{GroupVersion: networkingv1beta1.SchemeGroupVersion, Name: "ServiceCIDR", Resource: "servicecidrs"},
	Rules:        kinds.Rules[*networkingv1beta1.ServiceCIDR]{ReadOnly: []string{"status"}, Validate: validateServiceCIDR},
	Subresources: map[string]kinds.Rules[*networkingv1beta1.ServiceCIDR]{"status": {ReadOnly: []string{"spec"}}},
	Columns: []kinds.Column[*networkingv1beta1.ServiceCIDR]{
		kinds.NameColumn[*networkingv1beta1.ServiceCIDR](),
		{
			Name: "CIDRs", Description: networkingv1beta1.ServiceCIDRSpec{}.SwaggerDoc()["cidrs"],
			Cell: func(c *networkingv1beta1.ServiceCIDR, _ time.Time) any { return strings.Join(c.Spec.CIDRs, ",") },
		},
		kinds.AgeColumn[*networkingv1beta1.ServiceCIDR](),
	},
}), 34, 37, "")

func validateServiceCIDR(r *kinds.Request, c, old *networkingv1beta1.ServiceCIDR) field.ErrorList {
	var p kinds.Problems
	cidrs, path := c.Spec.CIDRs, field.NewPath("spec", "cidrs")
	if old != nil && r.AtLeast(33) && (len(old.Spec.CIDRs) != 1 || len(cidrs) != 2 || cidrs[0] != old.Spec.CIDRs[0]) {
		return validateUnchanged(path, cidrs, old.Spec.CIDRs)
	}
	switch dual, unparsed := netutils.IsDualStackCIDRStrings(cidrs); {
	case len(cidrs) == 0:
		p.Missing(path, "at least one CIDR required")
	case len(cidrs) > 2:
		p.Invalid(path, cidrs, "may only hold up to 2 values")
	case len(cidrs) == 2 && !dual && (unparsed == nil || !r.AtLeast(33)):
		p.Invalid(path, cidrs, "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64")
	default:
		for i, cidr := range cidrs {
			p.Invalid(path.Index(i), cidr, rangeProblems(cidr)...)
		}
	}
	if old != nil && !r.AtLeast(33) { // later, a range may gain the other family
		p.Immutable(path, cidrs, old.Spec.CIDRs)
	}
	return p.Errors
}

func validateUnchanged(path *field.Path, cidrs, old []string) field.ErrorList {
	var p kinds.Problems
	if len(cidrs) != len(old) {
		p.Immutable(path, cidrs, old)
		return p.Errors
	}
	for i := range cidrs {
		p.Immutable(path.Index(i), cidrs[i], old[i])
	}
	return p.Errors
}

func rangeProblems(cidr string) []string {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return []string{err.Error()}
	}
	var problems []string
	if prefix != prefix.Masked() {
		problems = append(problems, "wrong CIDR format, IP doesn't match network IP address")
	}
	if prefix.String() != cidr {
		problems = append(problems, "CIDR not in RFC 5952 canonical format")
	}
	return problems
}
