package podspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Some checks compare every item with every earlier one. These bound their cost, whatever a request holds.
const (
	maxCompared = 100
	maxWarnings = 1000
)

// warner collects warnings about a pod or template that has its defaults. A StatefulSet's need not be valid.
type warner struct {
	request  *kinds.Request
	warnings []string
	spec     *corev1.PodSpec
}

func (w *warner) warn(path *field.Path, format string, args ...any) {
	w.add("%s: %s", path, fmt.Sprintf(format, args...))
}

func (w *warner) add(format string, args ...any) {
	if len(w.warnings) < maxWarnings {
		w.warnings = append(w.warnings, fmt.Sprintf(format, args...))
	}
}

// PodWarnings lists what is doubtful in a new pod.
func PodWarnings(r *kinds.Request, pod *corev1.Pod) []string {
	var named []string
	if faults := validation.IsDNS1123Label(pod.Name); len(faults) > 0 {
		named = append(named, fmt.Sprintf("metadata.name: this is used in the Pod's hostname, which can result in surprising behavior; a DNS label is recommended: %v", faults))
	}
	return append(named, warnings(r, &pod.ObjectMeta, &pod.Spec, nil)...)
}

// TemplateWarnings lists what is doubtful in a pod template.
func TemplateWarnings(r *kinds.Request, template *corev1.PodTemplateSpec, path *field.Path) []string {
	return warnings(r, &template.ObjectMeta, &template.Spec, path)
}

// NameWarnings warns about a workload whose name would give its pods unusable host names.
func NameWarnings(name string) []string {
	if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
		return []string{fmt.Sprintf("metadata.name: this is used in Pod names and hostnames, which can result in surprising behavior; a DNS label is recommended: %v", faults)}
	}
	return nil
}

func warnings(r *kinds.Request, meta *metav1.ObjectMeta, spec *corev1.PodSpec, root *field.Path) []string {
	w, path, annotations := warner{request: r, spec: spec}, root.Child("spec"), root.Child("metadata", "annotations")
	w.nodeLabels(path)
	w.deadAnnotations(annotations, meta.Annotations)
	w.volumes(path.Child("volumes"))
	w.repeatedEntries(path)
	w.fractionalBytes(path.Child("overhead"), spec.Overhead)
	if _, found := meta.Annotations[podSeccompAnnotation]; found && spec.SecurityContext.SeccompProfile == nil {
		w.warn(annotations.Key(podSeccompAnnotation), seccompAdvice)
	}
	for at, container := range containersAt(spec, path) {
		w.profileAnnotations(annotations, meta.Annotations, container, root == nil)
		w.fractionalBytes(at.Child("resources", "limits"), container.Resources.Limits)
		w.fractionalBytes(at.Child("resources", "requests"), container.Resources.Requests)
		w.repeatedVariables(at.Child("env"), container.Env)
	}
	w.ports(path)
	if *spec.TerminationGracePeriodSeconds < 0 {
		w.warn(path.Child("terminationGracePeriodSeconds"), "must be >= 0; negative values are invalid and will be treated as 1")
	}
	for at, term := range affinityTerms(spec.Affinity, path.Child("affinity")) {
		w.nullSelector(at, term.LabelSelector)
	}
	if r.AtLeast(33) {
		w.addresses(path)
		w.preferredValues(path.Child("affinity", "nodeAffinity", preferredTerms))
	}
	return w.warnings
}

// NodeLabelAdvice says what replaces a deprecated node label, or is empty for any other label.
func NodeLabelAdvice(key string) string {
	since := func(version, successor string) string {
		return fmt.Sprintf("deprecated since %s; use %q instead", version, successor)
	}
	switch key {
	case "beta.kubernetes.io/arch":
		return since("v1.14", corev1.LabelArchStable)
	case "beta.kubernetes.io/os":
		return since("v1.14", corev1.LabelOSStable)
	case "failure-domain.beta.kubernetes.io/region":
		return since("v1.17", corev1.LabelTopologyRegion)
	case "failure-domain.beta.kubernetes.io/zone":
		return since("v1.17", corev1.LabelTopologyZone)
	case "beta.kubernetes.io/instance-type":
		return since("v1.17", corev1.LabelInstanceTypeStable)
	case "node-role.kubernetes.io/master":
		return `use "node-role.kubernetes.io/control-plane" instead`
	}
	return ""
}

func (w *warner) nodeLabels(path *field.Path) {
	for _, key := range slices.Sorted(maps.Keys(w.spec.NodeSelector)) {
		if advice := NodeLabelAdvice(key); advice != "" {
			w.warn(path.Child("nodeSelector").Key(key), "%s", advice)
		}
	}
	if w.spec.Affinity != nil && w.spec.Affinity.NodeAffinity != nil {
		node, at := w.spec.Affinity.NodeAffinity, path.Child("affinity", "nodeAffinity")
		if selector := node.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
			for i, term := range selector.NodeSelectorTerms {
				w.nodeTerm(at.Child(requiredTerms, "nodeSelectorTerms").Index(i), term)
			}
		}
		for i, term := range node.PreferredDuringSchedulingIgnoredDuringExecution {
			w.nodeTerm(at.Child(preferredTerms).Index(i).Child("preference"), term.Preference)
		}
	}
	for i, spread := range w.spec.TopologySpreadConstraints {
		at := path.Child("topologySpreadConstraints").Index(i)
		w.nodeLabel(at.Child("topologyKey"), spread.TopologyKey)
		w.nullSelector(at, spread.LabelSelector)
	}
}

func (w *warner) nodeTerm(path *field.Path, term corev1.NodeSelectorTerm) {
	for i, requirement := range term.MatchExpressions {
		w.nodeLabel(path.Child("matchExpressions").Index(i).Child("key"), requirement.Key)
	}
}

func (w *warner) nodeLabel(path *field.Path, key string) {
	w.warnings = append(w.warnings, WarnNodeLabel(path, key)...)
}

func (w *warner) nullSelector(parent *field.Path, selector *metav1.LabelSelector) {
	if selector == nil {
		w.warn(parent.Child("labelSelector"), "a null labelSelector results in matching no pod")
	}
}

const seccompAdvice = `non-functional in v1.27+; use the "seccompProfile" field instead`

func (w *warner) deadAnnotations(path *field.Path, annotations map[string]string) {
	for _, dead := range []struct{ key, since, successor string }{
		{"scheduler.alpha.kubernetes.io/critical-pod", "v1.16", "priorityClassName"},
		{"security.alpha.kubernetes.io/sysctls", "v1.11", "sysctls"},
		{"security.alpha.kubernetes.io/unsafe-sysctls", "v1.11", "sysctls"},
	} {
		if _, found := annotations[dead.key]; found {
			w.warn(path.Key(dead.key), "non-functional in %s+; use the %q field instead", dead.since, dead.successor)
		}
	}
}

func (w *warner) profileAnnotations(path *field.Path, annotations map[string]string, c *corev1.Container, isPod bool) {
	security := securityOf(c)
	if _, found := annotations[seccompPrefix+c.Name]; found && security.SeccompProfile == nil {
		w.warn(path.Key(seccompPrefix+c.Name), seccompAdvice)
	}
	// A pod's AppArmor annotations may be the server's own work. SyncAppArmor warns about those that are not.
	if !isPod && onlyAnnotated(annotations, w.spec, c) {
		w.warn(path.Key(appArmorPrefix+c.Name), appArmorAdvice)
	}
}

const appArmorAdvice = `deprecated since v1.30; use the "appArmorProfile" field instead`

// repeatedEntries warns about repeats in lists that server-side apply treats as maps.
func (w *warner) repeatedEntries(path *field.Path) {
	addresses, secrets := seen{}, seen{}
	for i, alias := range w.spec.HostAliases {
		if addresses.again(alias.IP) {
			w.warn(path.Child("hostAliases").Index(i).Child("ip"), "duplicate ip %q", alias.IP)
		}
	}
	for i, secret := range w.spec.ImagePullSecrets {
		if secrets.again(secret.Name) {
			w.warn(path.Child("imagePullSecrets").Index(i).Child("name"), "duplicate name %q", secret.Name)
		}
	}
	for i, secret := range w.spec.ImagePullSecrets {
		if secret.Name == "" {
			w.warn(path.Child("imagePullSecrets").Index(i).Child("name"), `invalid empty name ""`)
		}
	}
}

func (w *warner) fractionalBytes(path *field.Path, list corev1.ResourceList) {
	for _, name := range []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if size := list[name]; size.MilliValue()%1000 != 0 {
			w.warn(path.Key(string(name)), "fractional byte value %q is invalid, must be an integer", size.String())
		}
	}
}

// repeatedVariables warns about a variable that is set again, unless the new value builds on the old one.
func (w *warner) repeatedVariables(path *field.Path, variables []corev1.EnvVar) {
	names := seen{}
	for i, variable := range variables {
		if !names.again(variable.Name) {
			continue
		}
		if itself := "$(" + variable.Name + ")"; variable.Value == itself || !strings.Contains(variable.Value, itself) {
			w.warn(path.Index(i), "hides previous definition of %q, which may be dropped when using apply", variable.Name)
		}
	}
}

// ports warns about declarations of one container port that repeat or overlap each other.
func (w *warner) ports(path *field.Path) {
	type number struct {
		port     int32
		protocol corev1.Protocol
	}
	type declaration struct {
		corev1.ContainerPort
		path *field.Path
	}
	declared := map[number][]declaration{}
	for at, container := range containersAt(w.spec, path) {
		for i, port := range container.Ports {
			here, key := at.Child("ports").Index(i), number{port.ContainerPort, port.Protocol}
			if port.HostIP != "" && port.HostPort == 0 {
				w.warn(here, "hostIP set without hostPort: %+v", port)
			}
			for _, other := range declared[key][:min(len(declared[key]), maxCompared)] {
				switch {
				case port.HostIP == other.HostIP && port.HostPort == other.HostPort:
					w.warn(here, "duplicate port definition with %s", other.path)
				case port.HostPort == 0 || other.HostPort == 0:
					w.warn(here, "overlapping port definition with %s", other.path)
				case port.HostPort == other.HostPort && (port.HostIP == "" || other.HostIP == ""):
					w.warn(here, "dangerously ambiguous port definition with %s", other.path)
				}
			}
			declared[key] = append(declared[key], declaration{port, here})
		}
	}
}
