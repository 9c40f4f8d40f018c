package core

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var service = kinds.Define(kinds.Spec[*corev1.Service]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "Service", Resource: "services", ShortNames: []string{"svc"},
		Categories: []string{"all"}, Namespaced: true, ValidName: apivalidation.NameIsDNS1035Label,
		CreateOnUpdate: true, ReturnDeleted: true, Streams: []kinds.Stream{proxyStream("ServiceProxyOptions")},
	},
	Default: defaultService,
	Rules: kinds.Rules[*corev1.Service]{
		ReadOnly: []string{"status"}, Prepare: prepareService, Validate: validateService, Warn: warnService,
	},
	Subresources: map[string]kinds.Rules[*corev1.Service]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateServiceStatus},
	},
	Allocate:    allocateService,
	Allocations: serviceAllocations,
	Columns:     serviceColumns(),
	Fields: map[string]func(*corev1.Service) string{
		"spec.clusterIP": func(s *corev1.Service) string { return s.Spec.ClusterIP },
		"spec.type":      func(s *corev1.Service) string { return string(s.Spec.Type) },
	},
})

func hasClusterIP(s *corev1.ServiceSpec) bool { return s.Type != corev1.ServiceTypeExternalName }

func isHeadless(s *corev1.ServiceSpec) bool {
	return len(s.ClusterIPs) == 1 && s.ClusterIPs[0] == corev1.ClusterIPNone
}

func isLoadBalancer(s *corev1.ServiceSpec) bool { return s.Type == corev1.ServiceTypeLoadBalancer }

func mayHaveNodePorts(s *corev1.ServiceSpec) bool {
	return s.Type == corev1.ServiceTypeNodePort || isLoadBalancer(s)
}

func getsNodePorts(s *corev1.ServiceSpec) bool {
	return s.Type == corev1.ServiceTypeNodePort || isLoadBalancer(s) && ptr.Deref(s.AllocateLoadBalancerNodePorts, true)
}

func hasHealthCheck(s *corev1.ServiceSpec) bool {
	return isLoadBalancer(s) && s.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func takesExternalTraffic(s *corev1.ServiceSpec) bool {
	return mayHaveNodePorts(s) || s.Type == corev1.ServiceTypeClusterIP && len(s.ExternalIPs) > 0
}

func nodePortsOf(s *corev1.ServiceSpec) sets.Set[int32] {
	ports := sets.New[int32]()
	for _, port := range s.Ports {
		ports.Insert(port.NodePort)
	}
	return ports.Delete(0)
}

func defaultService(_ *release.Release, s *corev1.Service) {
	spec := &s.Spec
	spec.Type = cmp.Or(spec.Type, corev1.ServiceTypeClusterIP)
	defaultSessionAffinity(spec)
	for i := range spec.Ports {
		port := &spec.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if takesExternalTraffic(spec) {
		spec.ExternalTrafficPolicy = cmp.Or(spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeClusterIP || mayHaveNodePorts(spec) {
		kinds.DefaultPointer(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if !isLoadBalancer(spec) {
		return
	}
	kinds.DefaultPointer(&spec.AllocateLoadBalancerNodePorts, true)
	for i := range s.Status.LoadBalancer.Ingress {
		if ingress := &s.Status.LoadBalancer.Ingress[i]; ingress.IP != "" {
			kinds.DefaultPointer(&ingress.IPMode, corev1.LoadBalancerIPModeVIP)
		}
	}
}

func defaultSessionAffinity(spec *corev1.ServiceSpec) {
	spec.SessionAffinity = cmp.Or(spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		kinds.DefaultPointer(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		kinds.DefaultPointer(&spec.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		kinds.DefaultPointer(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	}
}

func prepareService(r *kinds.Request, s, old *corev1.Service) {
	if old == nil {
		s.Status = corev1.ServiceStatus{}
	} else {
		dropFieldsOfFormerType(&s.Spec, &old.Spec)
	}
	if !isLoadBalancer(&s.Spec) {
		s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
	if !r.Enabled("ServiceTrafficDistribution") && (old == nil || old.Spec.TrafficDistribution == nil) {
		s.Spec.TrafficDistribution = nil
	}
	// The policy means nothing to an alias, but a bad value stays, to be refused.
	if !hasClusterIP(&s.Spec) && validateInternalTraffic(&s.Spec) == nil {
		s.Spec.InternalTrafficPolicy = nil
	}
}

// dropFieldsOfFormerType clears what only the former type could use, so that changing the type alone is enough. A
// value that the same write changes is left for validation to refuse.
func dropFieldsOfFormerType(spec, old *corev1.ServiceSpec) {
	lost := func(has func(*corev1.ServiceSpec) bool) bool { return has(old) && !has(spec) }
	if lost(hasClusterIP) {
		if spec.ClusterIP == old.ClusterIP && slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
			spec.ClusterIP, spec.ClusterIPs = "", nil
		}
		if slices.Equal(spec.IPFamilies, old.IPFamilies) {
			spec.IPFamilies = nil
		}
		dropUnchanged(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
	}
	if lost(mayHaveNodePorts) && nodePortsOf(old).IsSuperset(nodePortsOf(spec)) {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if lost(hasHealthCheck) && spec.HealthCheckNodePort == old.HealthCheckNodePort {
		spec.HealthCheckNodePort = 0
	}
	if lost(isLoadBalancer) {
		dropUnchanged(&spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts)
		dropUnchanged(&spec.LoadBalancerClass, old.LoadBalancerClass)
	}
	if lost(takesExternalTraffic) && spec.ExternalTrafficPolicy == old.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
}

func dropUnchanged[T comparable](value **T, old *T) {
	if ptr.Equal(*value, old) {
		*value = nil
	}
}
