package core

import (
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func warnService(_ *kinds.Request, s, _ *corev1.Service) []string {
	var warnings []string
	spec, path := &s.Spec, field.NewPath("spec")
	if _, set := s.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]; set {
		warnings = append(warnings, fmt.Sprintf("annotation %s is deprecated, please use %s instead",
			corev1.DeprecatedAnnotationTopologyAwareHints, corev1.AnnotationTopologyMode))
	}
	for i, ip := range spec.ClusterIPs {
		if ip != corev1.ClusterIPNone {
			warnings = append(warnings, warnSpelling(path.Child("clusterIPs").Index(i), "address", ip, netip.ParseAddr)...)
		}
	}
	for i, ip := range spec.ExternalIPs {
		warnings = append(warnings, warnSpelling(path.Child("externalIPs").Index(i), "address", ip, netip.ParseAddr)...)
	}
	if spec.LoadBalancerIP != "" {
		warnings = append(warnings, warnSpelling(path.Child("loadBalancerIP"), "address", spec.LoadBalancerIP, netip.ParseAddr)...)
	}
	for i, cidr := range spec.LoadBalancerSourceRanges {
		warnings = append(warnings, warnSpelling(path.Child("loadBalancerSourceRanges").Index(i), "prefix", cidr, netip.ParsePrefix)...)
	}
	if !hasClusterIP(spec) && len(spec.ExternalIPs) > 0 {
		warnings = append(warnings, `spec.externalIPs is ignored when spec.type is "ExternalName"`)
	}
	if hasClusterIP(spec) && spec.ExternalName != "" {
		warnings = append(warnings, `spec.externalName is ignored when spec.type is not "ExternalName"`)
	}
	return warnings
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
