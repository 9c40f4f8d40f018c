package core

import (
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func warnService(r *kinds.Request, s, _ *corev1.Service) []string {
	var warnings []string
	spec, path := &s.Spec, field.NewPath("spec")
	if _, set := s.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]; set {
		warnings = append(warnings, fmt.Sprintf("annotation %s is deprecated, please use %s instead",
			corev1.DeprecatedAnnotationTopologyAwareHints, corev1.AnnotationTopologyMode))
	}
	for i, ip := range spec.ClusterIPs {
		if ip != corev1.ClusterIPNone {
			warnings = append(warnings, warnAddress(r, path.Child("clusterIPs").Index(i), ip)...)
		}
	}
	for i, ip := range spec.ExternalIPs {
		warnings = append(warnings, warnAddress(r, path.Child("externalIPs").Index(i), ip)...)
	}
	if spec.LoadBalancerIP != "" {
		warnings = append(warnings, warnAddress(r, path.Child("loadBalancerIP"), spec.LoadBalancerIP)...)
	}
	for i, cidr := range spec.LoadBalancerSourceRanges {
		warnings = append(warnings, warnPrefix(r, path.Child("loadBalancerSourceRanges").Index(i), cidr)...)
	}
	if !hasClusterIP(spec) && len(spec.ExternalIPs) > 0 {
		warnings = append(warnings, `spec.externalIPs is ignored when spec.type is "ExternalName"`)
	}
	if hasClusterIP(spec) && spec.ExternalName != "" {
		warnings = append(warnings, `spec.externalName is ignored when spec.type is not "ExternalName"`)
	}
	if isHeadless(spec) && r.AtLeast(34) {
		warnings = append(warnings, warnHeadless(spec)...)
	}
	return warnings
}

func warnHeadless(spec *corev1.ServiceSpec) (warnings []string) {
	warn := func(name string, set bool) {
		if set {
			warnings = append(warnings, "spec."+name+" is ignored for headless services")
		}
	}
	warn("loadBalancerIP", spec.LoadBalancerIP != "")
	warn("externalIPs", len(spec.ExternalIPs) > 0)
	warn("SessionAffinity", spec.SessionAffinity == corev1.ServiceAffinityClientIP)
	return warnings
}

func warnAddress(r *kinds.Request, path *field.Path, text string) []string {
	if r.AtLeast(33) {
		return kinds.WarnIP(path, text)
	}
	return warnSpelling(path, "address", text, netip.ParseAddr)
}

func warnPrefix(r *kinds.Request, path *field.Path, text string) []string {
	if r.AtLeast(33) {
		return kinds.WarnCIDR(path, text)
	}
	return warnSpelling(path, "prefix", text, netip.ParsePrefix)
}

// warnSpelling points out an address or prefix that only a lenient parser takes, or that has a more standard spelling.
func warnSpelling[T fmt.Stringer](path *field.Path, noun, text string, parse func(string) (T, error)) []string {
	switch parsed, err := parse(text); {
	case err != nil:
		return []string{fmt.Sprintf("%s: IP %s was accepted, but will be invalid in a future Kubernetes release: %v", path, noun, err)}
	case parsed.String() != text:
		return []string{fmt.Sprintf("%s: IPv6 %s %q is not in RFC 5952 canonical format (%q), which may cause controller apply-loops",
			path, noun, text, parsed.String())}
	}
	return nil
}
