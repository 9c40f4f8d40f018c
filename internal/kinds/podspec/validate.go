package podspec

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// checker validates one pod spec. Kubernetes reports some errors under a path that is not the field's own, such as
// one with no list index. Clients see those paths, so the rules here keep them.
type checker struct {
	kinds.Problems
	request *kinds.Request
	spec    *corev1.PodSpec
	old     *corev1.PodSpec    // nil on create
	pod     *metav1.ObjectMeta // nil for a template
	// volumes holds the volumes that passed their checks. A mount of any other is reported as not found.
	volumes map[string]*corev1.VolumeSource
	// claims holds the names of the pod's resource claims, and claimsHint lists them for errors.
	claims     seen
	claimsHint string
}

// problemsOf runs rules that need no pod.
func problemsOf(rules func(c *checker)) field.ErrorList {
	var c checker
	rules(&c)
	return c.Errors
}

// ValidateTemplate checks a pod template. Old is nil on create.
func ValidateTemplate(r *kinds.Request, template, old *corev1.PodTemplateSpec, path *field.Path) field.ErrorList {
	c := checker{request: r, spec: &template.Spec, old: specOf(old)}
	c.Add(ValidateTemplateMetadata(r, template, path)...)
	c.podSpec(path.Child("spec"))
	c.profilesMatchAnnotations(template.Annotations, path.Child("spec"))
	if len(template.Spec.EphemeralContainers) > 0 {
		c.Forbid(path.Child("spec", "ephemeralContainers"), "ephemeral containers not allowed in pod template")
	}
	return c.Errors
}

// ValidateTemplateMetadata checks only the labels and annotations of a pod template.
func ValidateTemplateMetadata(r *kinds.Request, template *corev1.PodTemplateSpec, path *field.Path) field.ErrorList {
	c := checker{request: r, spec: &template.Spec}
	c.Add(metavalidation.ValidateLabels(template.Labels, path.Child("labels"))...)
	c.Add(apivalidation.ValidateAnnotations(template.Annotations, path.Child("annotations"))...)
	c.annotations(template.Annotations, path.Child("annotations"))
	return c.Errors
}

// ValidatePod checks a pod's spec and the annotations that have a meaning. Old is nil on create. It does not check
// what an update may change, which depends on the route.
func ValidatePod(r *kinds.Request, pod, old *corev1.Pod) field.ErrorList {
	c := checker{request: r, spec: &pod.Spec, pod: &pod.ObjectMeta}
	if old != nil {
		c.old = &old.Spec
	}
	path := field.NewPath("spec")
	c.Add(ValidateAnnotations(r, pod, old)...)
	c.podSpec(path)
	c.tokensHaveAccount(path.Child("volumes"))
	for at, container := range containersAt(c.spec, path) {
		if container.Image != strings.TrimSpace(container.Image) {
			c.Invalid(at.Child("image"), container.Image, "must not have leading or trailing whitespace")
		}
	}
	if old != nil {
		return c.Errors
	}
	if len(c.spec.EphemeralContainers) > 0 {
		c.Forbid(path.Child("ephemeralContainers"), "cannot be set on create")
	}
	if c.spec.NodeName != "" && len(c.spec.SchedulingGates) > 0 {
		c.Forbid(path.Child("nodeName"), "cannot be set until all schedulingGates have been cleared")
	}
	c.profilesMatchAnnotations(pod.Annotations, path)
	return c.Errors
}

func (c *checker) podSpec(path *field.Path) {
	spec := c.spec
	c.allVolumes(path.Child("volumes"))
	c.resourceClaims(path.Child("resourceClaims"))
	c.regularContainers(path.Child("containers"))
	c.initContainers(path.Child("initContainers"))
	c.ephemeralContainers(path.Child("ephemeralContainers"))
	c.podResources(path.Child("resources"))
	c.hostNetworkPorts(path.Child("containers"))
	c.Add(kinds.OneOf(path.Child("restartPolicy"), spec.RestartPolicy,
		corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)...)
	c.Add(kinds.OneOf(path.Child("dnsPolicy"), spec.DNSPolicy,
		corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)...)
	c.Add(metavalidation.ValidateLabels(spec.NodeSelector, path.Child("nodeSelector"))...)
	c.podSecurity(path.Child("securityContext"))
	c.affinity(path.Child("affinity"))
	c.dnsConfig(path.Child("dnsConfig"))
	for i, gate := range spec.ReadinessGates {
		c.qualifiedName(path.Child("readinessGates").Index(i).Child("conditionType"), string(gate.ConditionType))
	}
	c.schedulingGates(path.Child("schedulingGates"))
	c.spreadConstraints(path.Child("topologySpreadConstraints"))
	c.hostProcesses(path)
	c.userNamespace(path)
	c.EmptyOrValid(path.Child("serviceAccountName"), spec.ServiceAccountName, validation.IsDNS1123Subdomain)
	c.EmptyOrValid(path.Child("nodeName"), spec.NodeName, validation.IsDNS1123Subdomain)
	if spec.ActiveDeadlineSeconds != nil {
		c.Between(path.Child("activeDeadlineSeconds"), *spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	}
	c.EmptyOrValid(path.Child("hostname"), spec.Hostname, validation.IsDNS1123Label)
	c.EmptyOrValid(path.Child("subdomain"), spec.Subdomain, validation.IsDNS1123Label)
	c.Add(ValidateTolerations(spec.Tolerations, path.Child("tolerations"))...)
	c.hostAliases(path.Child("hostAliases"))
	c.EmptyOrValid(path.Child("priorityClassName"), spec.PriorityClassName, validation.IsDNS1123Subdomain)
	c.objectName(path.Child("runtimeClassName"), spec.RuntimeClassName)
	if spec.PreemptionPolicy != nil {
		c.Add(kinds.RequireOneOf(path.Child("preemptionPolicy"), *spec.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)...)
	}
	c.Add(ValidateOverhead(spec.Overhead, path.Child("overhead"))...)
	c.operatingSystem(path)
}

func (c *checker) qualifiedName(path *field.Path, name string) {
	c.Invalid(path, name, validation.IsQualifiedName(name)...)
}

// objectName checks the name of another object, unless it is nil.
func (c *checker) objectName(path *field.Path, name *string) {
	if name != nil {
		c.Invalid(path, *name, validation.IsDNS1123Subdomain(*name)...)
	}
}

// relaxed reports whether a looser rule applies: its gate is on, or the stored spec already depends on it.
func (c *checker) relaxed(gate string, dependsOn func(old *corev1.PodSpec) bool) bool {
	return c.request.Enabled(gate) || c.old != nil && dependsOn(c.old)
}

// setField is a field's name and whether it has a value.
type setField struct {
	name string
	set  bool
}

func (c *checker) forbidSet(path *field.Path, detail string, fields ...setField) {
	for _, f := range fields {
		if f.set {
			c.Forbid(path.Child(f.name), detail)
		}
	}
}

// seen remembers values, to find those that are repeated.
type seen map[string]bool

// again records a value, and reports whether it was recorded before.
func (s seen) again(value string) bool {
	was := s[value]
	s[value] = true
	return was
}
