package core

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const onlyForLoadBalancers = "may only be used when `type` is 'LoadBalancer'"

// portKey is what two ports of a Service may not share.
type portKey struct {
	Protocol corev1.Protocol `json:"protocol"`
	Port     int32           `json:"port"`
}

func validateService(r *kinds.Request, s, old *corev1.Service) field.ErrorList {
	spec, path := &s.Spec, field.NewPath("spec")
	var errs field.ErrorList
	if old != nil {
		errs = append(validateClusterIPChange(spec, &old.Spec), validateLoadBalancerChange(spec, &old.Spec, path)...)
	}
	errs = slices.Concat(
		errs,
		validateTopologyAnnotations(s.Annotations),
		validateServiceType(spec, path),
		validateServicePorts(spec, path.Child("ports")),
		metavalidation.ValidateLabels(spec.Selector, path.Child("selector")),
		validateSessionAffinity(spec, path),
		validateClusterIPs(spec),
		validateExternalIPs(spec.ExternalIPs, path.Child("externalIPs")),
		kinds.OneOf(path.Child("type"), spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName,
			corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort),
		validatePortNumbersUnique(spec, path.Child("ports")),
		validateSourceRanges(s),
		validateLoadBalancerFields(spec, path),
		validateExternalTraffic(spec, path),
		validateInternalTraffic(spec),
	)
	if spec.TrafficDistribution != nil {
		known := []string{"PreferClose"}
		if r.Enabled("PreferSameTrafficDistribution") || old != nil && ptr.Deref(old.Spec.TrafficDistribution, "PreferClose") != "PreferClose" {
			known = append(known, "PreferSameZone", "PreferSameNode")
		}
		errs = append(errs, kinds.OneOf(path.Child("trafficDistribution"), *spec.TrafficDistribution, known...)...)
	}
	return errs
}

func validateTopologyAnnotations(annotations map[string]string) field.ErrorList {
	hints, hasHints := annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	mode, hasMode := annotations[corev1.AnnotationTopologyMode]
	if !hasHints || !hasMode || hints == mode {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("metadata", "annotations").Key(corev1.AnnotationTopologyMode), mode,
		"must match annotations["+corev1.DeprecatedAnnotationTopologyAwareHints+"] when both are specified")}
}

func validateServiceType(spec *corev1.ServiceSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if hasClusterIP(spec) {
		if len(spec.Ports) == 0 && !isHeadless(spec) {
			errs = append(errs, field.Required(path.Child("ports"), ""))
		}
		if mayHaveNodePorts(spec) && isHeadless(spec) {
			errs = append(errs, field.Invalid(path.Child("clusterIPs").Index(0), corev1.ClusterIPNone,
				"may not be set to 'None' for "+string(spec.Type)+" services"))
		}
		return errs
	}
	forbid := func(name string, set bool) {
		if set {
			errs = append(errs, field.Forbidden(path.Child(name), "may not be set for ExternalName services"))
		}
	}
	forbid("clusterIPs", len(spec.ClusterIPs) > 0)
	forbid("ipFamilies", len(spec.IPFamilies) > 0)
	forbid("ipFamilyPolicy", spec.IPFamilyPolicy != nil)
	target := strings.TrimSuffix(spec.ExternalName, ".")
	if target == "" {
		return append(errs, field.Required(path.Child("externalName"), ""))
	}
	return append(errs, kinds.Invalid(path.Child("externalName"), target, validation.IsDNS1123Subdomain(target))...)
}

func validateServicePorts(spec *corev1.ServiceSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	names := sets.New[string]()
	for i, port := range spec.Ports {
		at := path.Index(i)
		errs = append(errs, validatePortName(port.Name, len(spec.Ports), at.Child("name"))...)
		if port.Name != "" && names.Has(port.Name) {
			errs = append(errs, field.Duplicate(at.Child("name"), port.Name))
		}
		names.Insert(port.Name)
		errs = append(errs, kinds.PortNumber(at.Child("port"), port.Port)...)
		errs = append(errs, kinds.PortProtocols(at, port.Protocol, port.AppProtocol)...)
		if target := port.TargetPort; target.Type == intstr.String {
			errs = append(errs, kinds.Invalid(at.Child("targetPort"), target.StrVal, validation.IsValidPortName(target.StrVal))...)
		} else {
			errs = append(errs, kinds.PortNumber(at.Child("targetPort"), target.IntVal)...)
		}
	}
	return errs
}

// validatePortName allows only a lone port to have no name.
func validatePortName(name string, ports int, path *field.Path) field.ErrorList {
	if name != "" {
		return kinds.Invalid(path, name, validation.IsDNS1123Label(name))
	}
	if ports > 1 {
		return field.ErrorList{field.Required(path, "")}
	}
	return nil
}

func validatePortNumbersUnique(spec *corev1.ServiceSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	var ports, nodePorts []portKey
	for i, port := range spec.Ports {
		if port.NodePort != 0 && spec.Type == corev1.ServiceTypeClusterIP {
			errs = append(errs, field.Forbidden(nodePortPath(i), "may not be used when `type` is 'ClusterIP'"))
		}
		ports = append(ports, portKey{port.Protocol, port.Port})
		nodePorts = append(nodePorts, portKey{port.Protocol, port.NodePort})
	}
	for i, key := range kinds.Repeats(nodePorts) {
		if key.Port != 0 {
			errs = append(errs, field.Duplicate(nodePortPath(i), key.Port))
		}
	}
	return append(errs, kinds.Unique(path, "", ports)...)
}

func validateSessionAffinity(spec *corev1.ServiceSpec, path *field.Path) field.ErrorList {
	if spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return kinds.OneOf(path.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	}
	if seconds := *spec.SessionAffinityConfig.ClientIP.TimeoutSeconds; seconds <= 0 || seconds > 86400 {
		return field.ErrorList{field.Invalid(path.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds"), seconds,
			"must be greater than 0 and less than 86400")}
	}
	return nil
}

func validateExternalIPs(ips []string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, ip := range ips {
		problems := kinds.IP(path.Index(i), ip)
		if len(problems) == 0 {
			problems = kinds.RoutableIP(path.Index(i), ip)
		}
		errs = append(errs, problems...)
	}
	return errs
}

// validateSourceRanges checks the field or, if that is empty, the annotation that came before it.
func validateSourceRanges(s *corev1.Service) field.ErrorList {
	path, ranges := field.NewPath("spec", "LoadBalancerSourceRanges"), s.Spec.LoadBalancerSourceRanges
	pathOf := path.Index
	if len(ranges) == 0 {
		text, set := s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]
		if !set {
			return nil
		}
		path = field.NewPath("metadata", "annotations").Key(corev1.AnnotationLoadBalancerSourceRangesKey)
		pathOf = func(int) *field.Path { return path }
		if strings.TrimSpace(text) != "" {
			ranges = strings.Split(text, ",")
		}
	}
	var errs field.ErrorList
	if !isLoadBalancer(&s.Spec) {
		errs = append(errs, field.Forbidden(path, onlyForLoadBalancers))
	}
	for i, cidr := range ranges {
		errs = append(errs, kinds.CIDR(pathOf(i), strings.TrimSpace(cidr))...)
	}
	return errs
}

func validateLoadBalancerFields(spec *corev1.ServiceSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if spec.AllocateLoadBalancerNodePorts != nil && !isLoadBalancer(spec) {
		errs = append(errs, field.Forbidden(path.Child("allocateLoadBalancerNodePorts"), onlyForLoadBalancers))
	}
	switch class := spec.LoadBalancerClass; {
	case class == nil:
	case isLoadBalancer(spec):
		errs = append(errs, kinds.Invalid(path.Child("loadBalancerClass"), *class, validation.IsQualifiedName(*class))...)
	default:
		errs = append(errs, field.Forbidden(path.Child("loadBalancerClass"), onlyForLoadBalancers))
	}
	return errs
}

func validateLoadBalancerChange(spec, old *corev1.ServiceSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if isLoadBalancer(spec) && isLoadBalancer(old) && !ptr.Equal(spec.LoadBalancerClass, old.LoadBalancerClass) {
		errs = append(errs, field.Invalid(path.Child("loadBalancerClass"), spec.LoadBalancerClass, "may not change once set"))
	}
	if hasHealthCheck(spec) && hasHealthCheck(old) && spec.HealthCheckNodePort != old.HealthCheckNodePort {
		errs = append(errs, field.Forbidden(path.Child("healthCheckNodePort"), "field is immutable"))
	}
	return errs
}

func validateExternalTraffic(spec *corev1.ServiceSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if policy, at := spec.ExternalTrafficPolicy, path.Child("externalTrafficPolicy"); takesExternalTraffic(spec) {
		errs = kinds.OneOf(at, policy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else if policy != "" {
		errs = append(errs, field.Invalid(at, policy, "may only be set for externally-accessible services"))
	}
	if port, at := spec.HealthCheckNodePort, path.Child("healthCheckNodePort"); hasHealthCheck(spec) {
		errs = append(errs, kinds.PortNumber(at, port)...)
	} else if port != 0 {
		errs = append(errs, field.Invalid(at, port, "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'"))
	}
	return errs
}

func validateInternalTraffic(spec *corev1.ServiceSpec) field.ErrorList {
	if spec.InternalTrafficPolicy == nil {
		return nil
	}
	return kinds.OneOf(field.NewPath("spec", "internalTrafficPolicy"), *spec.InternalTrafficPolicy,
		corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
}

func validateServiceStatus(_ *kinds.Request, s, _ *corev1.Service) field.ErrorList {
	path, entries := field.NewPath("status", "loadBalancer", "ingress"), s.Status.LoadBalancer.Ingress
	if len(entries) > 0 && !isLoadBalancer(&s.Spec) {
		return field.ErrorList{field.Forbidden(path, "may only be used when `spec.type` is 'LoadBalancer'")}
	}
	var errs field.ErrorList
	for i, entry := range entries {
		errs = append(errs, kinds.LoadBalancerAddress(path.Index(i), entry.IP, entry.Hostname)...)
		switch at := path.Index(i).Child("ipMode"); {
		case entry.IPMode == nil && entry.IP != "":
			errs = append(errs, field.Required(at, "must be specified when `ip` is set"))
		case entry.IPMode != nil && entry.IP == "":
			errs = append(errs, field.Forbidden(at, "may not be specified when `ip` is not set"))
		case entry.IPMode != nil:
			errs = append(errs, kinds.OneOf(at, *entry.IPMode, corev1.LoadBalancerIPModeProxy, corev1.LoadBalancerIPModeVIP)...)
		}
	}
	return errs
}
