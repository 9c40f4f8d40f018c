package core

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func familyOfIP(text string) corev1.IPFamily {
	if netutils.IsIPv6String(text) {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

func familyOfRange(prefix netip.Prefix) corev1.IPFamily {
	if prefix.Addr().Is6() {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

func otherFamily(family corev1.IPFamily) corev1.IPFamily {
	if family == corev1.IPv4Protocol {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

func isSingleStack(spec *corev1.ServiceSpec) bool {
	return ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicySingleStack
}

// needsNoNetwork is true of a Service that is only a name, for endpoints that its user supplies.
func needsNoNetwork(spec *corev1.ServiceSpec) bool {
	return spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0
}

// settleFamilies decides ipFamilyPolicy and ipFamilies. Old may be nil.
func settleFamilies(r *kinds.Request, spec, old *corev1.ServiceSpec) field.ErrorList {
	if !hasClusterIP(spec) || keepsPreferredFamilies(spec, old) {
		return nil
	}
	switch {
	case spec.IPFamilyPolicy != nil:
	case old != nil && old.IPFamilyPolicy != nil:
		spec.IPFamilyPolicy = ptr.To(*old.IPFamilyPolicy)
	case needsNoNetwork(spec):
		spec.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicyRequireDualStack)
	default:
		spec.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicySingleStack)
	}
	if errs := validateClusterIPs(spec); len(errs) > 0 {
		return errs
	}

	var configured []corev1.IPFamily
	for _, prefix := range r.ServiceCIDRs {
		configured = append(configured, familyOfRange(prefix))
	}
	if errs := append(applyFamilyPolicy(spec, old), inferFamilies(spec, configured)...); len(errs) > 0 {
		return errs
	}
	if errs := requireConfiguredFamilies(spec, configured); len(errs) > 0 {
		return errs
	}
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{configured[0]}
	}
	if len(spec.IPFamilies) == 1 && !isSingleStack(spec) && (len(configured) == 2 || needsNoNetwork(spec)) {
		spec.IPFamilies = append(spec.IPFamilies, otherFamily(spec.IPFamilies[0]))
	}
	return nil
}

// keepsPreferredFamilies spares a PreferDualStack Service from gaining or losing an address in an unrelated update,
// after the cluster's ranges have changed.
func keepsPreferredFamilies(spec, old *corev1.ServiceSpec) bool {
	return old != nil && spec.Type == old.Type &&
		ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyPreferDualStack &&
		ptr.Equal(spec.IPFamilyPolicy, old.IPFamilyPolicy) &&
		slices.Equal(spec.ClusterIPs, old.ClusterIPs) && slices.Equal(spec.IPFamilies, old.IPFamilies)
}

// applyFamilyPolicy lets SingleStack, and nothing else, give up a second address.
func applyFamilyPolicy(spec, old *corev1.ServiceSpec) field.ErrorList {
	var errs field.ErrorList
	refuseIf := func(wrong bool, message string) {
		if wrong {
			errs = append(errs, field.Invalid(field.NewPath("spec", "ipFamilyPolicy"), *spec.IPFamilyPolicy, message))
		}
	}
	if old == nil {
		old = &corev1.ServiceSpec{}
	}
	if !isSingleStack(spec) {
		refuseIf(len(spec.ClusterIPs) == 1 && len(old.ClusterIPs) == 2, "must be 'SingleStack' to release the secondary cluster IP")
		refuseIf(len(spec.IPFamilies) == 1 && len(old.IPFamilies) == 2, "must be 'SingleStack' to release the secondary IP family")
		return errs
	}
	if len(old.ClusterIPs) == 2 && slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
		spec.ClusterIPs = spec.ClusterIPs[:1]
	}
	if len(old.IPFamilies) == 2 && slices.Equal(spec.IPFamilies, old.IPFamilies) {
		spec.IPFamilies = spec.IPFamilies[:1]
	}
	refuseIf(len(spec.ClusterIPs) == 2, "must be 'RequireDualStack' or 'PreferDualStack' when multiple cluster IPs are specified")
	refuseIf(len(spec.IPFamilies) == 2, "must be 'RequireDualStack' or 'PreferDualStack' when multiple IP families are specified")
	return errs
}

// inferFamilies adds the families of the addresses that ipFamilies does not cover yet.
func inferFamilies(spec *corev1.ServiceSpec, configured []corev1.IPFamily) field.ErrorList {
	var errs field.ErrorList
	for i, ip := range spec.ClusterIPs {
		switch family := familyOfIP(ip); {
		case ip == corev1.ClusterIPNone || i < len(spec.IPFamilies):
		case slices.Contains(configured, family):
			spec.IPFamilies = append(spec.IPFamilies, family)
		default:
			errs = append(errs, field.Invalid(field.NewPath("spec", "clusterIPs").Index(i), spec.ClusterIPs,
				fmt.Sprintf("%s is not configured on this cluster", family)))
		}
	}
	return errs
}

func requireConfiguredFamilies(spec *corev1.ServiceSpec, configured []corev1.IPFamily) field.ErrorList {
	if needsNoNetwork(spec) {
		return nil
	}
	var errs field.ErrorList
	if *spec.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack && len(configured) < 2 {
		errs = append(errs, field.Invalid(field.NewPath("spec", "ipFamilyPolicy"), *spec.IPFamilyPolicy,
			"this cluster is not configured for dual-stack services"))
	}
	for i, family := range spec.IPFamilies {
		if !slices.Contains(configured, family) {
			errs = append(errs, field.Invalid(field.NewPath("spec", "ipFamilies").Index(i), family, "not configured on this cluster"))
		}
	}
	return errs
}

// validateClusterIPs checks that clusterIP, clusterIPs, ipFamilies and ipFamilyPolicy are each sound, and agree.
func validateClusterIPs(spec *corev1.ServiceSpec) field.ErrorList {
	if !hasClusterIP(spec) {
		return nil
	}
	var errs field.ErrorList
	path, ips := field.NewPath("spec", "clusterIPs"), spec.ClusterIPs
	switch {
	case spec.ClusterIP == "" && len(ips) > 0:
		errs = append(errs, field.Invalid(path, ips, "must be empty when `clusterIP` is not specified"))
	case spec.ClusterIP != "" && len(ips) == 0:
		errs = append(errs, field.Required(path, ""))
	case spec.ClusterIP != "" && spec.ClusterIP != ips[0]:
		errs = append(errs, field.Invalid(path, ips, "first value must match `clusterIP`"))
	}
	errs = append(errs, validateFamilyFields(spec)...)

	var malformed field.ErrorList
	for i, ip := range ips {
		if i > 0 || ip != corev1.ClusterIPNone {
			malformed = append(malformed, kinds.IP(path.Index(i), ip)...)
		} else if len(ips) > 1 {
			malformed = append(malformed, field.Invalid(path, ips, "'None' must be the first and only value"))
		}
	}
	errs = append(errs, malformed...)
	if len(ips) > 2 {
		errs = append(errs, field.Invalid(path, ips, "may only hold up to 2 values"))
	}
	if len(malformed) > 0 || isHeadless(spec) {
		return errs
	}
	if dual, _ := netutils.IsDualStackIPStrings(ips); len(ips) > 1 && !dual {
		errs = append(errs, field.Invalid(path, ips, "may specify no more than one IP for each IP family"))
	}
	for i, family := range spec.IPFamilies {
		if i < len(ips) && family == otherFamily(familyOfIP(ips[i])) {
			errs = append(errs, field.Invalid(path.Index(i), ips[i],
				fmt.Sprintf("expected an %s value as indicated by `ipFamilies[%d]`", family, i)))
		}
	}
	return errs
}

func validateFamilyFields(spec *corev1.ServiceSpec) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("spec", "ipFamilies")
	for i, family := range spec.IPFamilies {
		errs = append(errs, kinds.OneOf(path.Index(i), family, corev1.IPv4Protocol, corev1.IPv6Protocol)...)
	}
	errs = append(errs, kinds.Unique(path, "", spec.IPFamilies)...)
	if spec.IPFamilyPolicy != nil {
		errs = append(errs, kinds.OneOf(field.NewPath("spec", "ipFamilyPolicy"), *spec.IPFamilyPolicy,
			corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack)...)
	}
	return errs
}

// validateClusterIPChange allows a second address to come and go, and no address to be replaced.
func validateClusterIPChange(spec, old *corev1.ServiceSpec) field.ErrorList {
	if !hasClusterIP(spec) || !hasClusterIP(old) || isHeadless(spec) && isHeadless(old) {
		return nil
	}
	var errs field.ErrorList
	const fixed = "may not change once set"
	path := field.NewPath("spec", "clusterIPs")
	if len(spec.ClusterIPs) == 0 && len(old.ClusterIPs) > 0 {
		errs = append(errs, field.Invalid(path.Index(0), spec.ClusterIPs, "primary clusterIP can not be unset"))
	}
	for i := range min(len(spec.ClusterIPs), len(old.ClusterIPs)) {
		if spec.ClusterIPs[i] != old.ClusterIPs[i] {
			errs = append(errs, field.Invalid(path.Index(i), spec.ClusterIPs, fixed))
		}
	}
	common := min(len(spec.IPFamilies), len(old.IPFamilies))
	if !isHeadless(spec) && !isHeadless(old) && !slices.Equal(spec.IPFamilies[:common], old.IPFamilies[:common]) {
		errs = append(errs, field.Invalid(field.NewPath("spec", "ipFamilies").Index(0), spec.IPFamilies, fixed))
	}
	return errs
}
