package podspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

func containerNames(lists ...[]corev1.Container) seen {
	names := seen{}
	for _, list := range lists {
		for i := range list {
			names[list[i].Name] = true
		}
	}
	return names
}

func (c *checker) regularContainers(path *field.Path) {
	if len(c.spec.Containers) == 0 {
		c.Missing(path, "")
	}
	names := seen{}
	for i := range c.spec.Containers {
		container, at := &c.spec.Containers[i], path.Index(i)
		c.container(at, container)
		if names.again(container.Name) {
			c.Add(field.Duplicate(at.Child("name"), container.Name))
		}
		c.hooksAndProbes(at, container)
		if container.RestartPolicy != nil {
			c.Forbid(at.Child("restartPolicy"), "may not be set for non-init containers")
		}
	}
	c.hostPortsDiffer(path, c.spec.Containers)
}

func (c *checker) initContainers(path *field.Path) {
	names := containerNames(c.spec.Containers)
	for i := range c.spec.InitContainers {
		container, at := &c.spec.InitContainers[i], path.Index(i)
		c.container(at, container)
		c.Add(kinds.NilOrOneOf(at.Child("restartPolicy"), container.RestartPolicy, corev1.ContainerRestartPolicyAlways)...)
		if names[container.Name] {
			c.Add(field.Duplicate(at.Child("name"), container.Name))
		} else if container.Name != "" {
			names[container.Name] = true
		}
		// Init containers run in turn, so each competes for host ports only with itself.
		c.hostPortsDiffer(path, c.spec.InitContainers[i:i+1])
		if podlife.IsSidecar(container) {
			c.hooksAndProbes(at, container)
		} else {
			c.forbidSet(at, "may not be set for init containers without restartPolicy=Always",
				setField{"lifecycle", container.Lifecycle != nil},
				setField{"livenessProbe", container.LivenessProbe != nil},
				setField{"readinessProbe", container.ReadinessProbe != nil},
				setField{"startupProbe", container.StartupProbe != nil})
		}
		if len(container.ResizePolicy) > 0 && !c.resizesSidecars() {
			c.Invalid(at.Child("resizePolicy"), container.ResizePolicy, "must not be set for init containers")
		}
	}
}

// resizesSidecars also holds for a pod that was stored while it did.
func (c *checker) resizesSidecars() bool {
	return c.request.AtLeast(33) && c.request.Enabled("InPlacePodVerticalScaling") ||
		c.old != nil && slices.ContainsFunc(c.old.InitContainers, func(old corev1.Container) bool { return len(old.ResizePolicy) > 0 })
}

func (c *checker) ephemeralContainers(path *field.Path) {
	if len(c.spec.EphemeralContainers) == 0 {
		return
	}
	const notHere = "cannot be set for an Ephemeral Container"
	targets, names := containerNames(c.spec.Containers, c.spec.InitContainers), seen{}
	for i := range c.spec.EphemeralContainers {
		container, at := asContainer(&c.spec.EphemeralContainers[i]), path.Index(i)
		c.container(at, container)
		if targets[container.Name] || names.again(container.Name) {
			c.Add(field.Duplicate(at.Child("name"), container.Name))
		}
		if target := c.spec.EphemeralContainers[i].TargetContainerName; target != "" && !targets[target] {
			c.Add(field.NotFound(at.Child("targetContainerName"), target))
		}
		resources := container.Resources
		c.forbidSet(at, notHere,
			setField{"ports", container.Ports != nil},
			setField{"resources", resources.Limits != nil || resources.Requests != nil || resources.Claims != nil},
			setField{"resizePolicy", container.ResizePolicy != nil},
			setField{"restartPolicy", container.RestartPolicy != nil},
			setField{"livenessProbe", container.LivenessProbe != nil},
			setField{"readinessProbe", container.ReadinessProbe != nil},
			setField{"startupProbe", container.StartupProbe != nil},
			setField{"lifecycle", container.Lifecycle != nil})
		for j, mount := range container.VolumeMounts {
			c.forbidSet(at.Child("volumeMounts").Index(j), notHere,
				setField{"subPath", mount.SubPath != ""}, setField{"subPathExpr", mount.SubPathExpr != ""})
		}
	}
}

// container checks what all three kinds of container share.
func (c *checker) container(path *field.Path, container *corev1.Container) {
	c.RequireValid(path.Child("name"), container.Name, validation.IsDNS1123Label)
	c.Require(path.Child("image"), container.Image)
	c.Add(kinds.OneOf(path.Child("terminationMessagePolicy"), container.TerminationMessagePolicy,
		corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)...)
	c.ports(path.Child("ports"), container.Ports)
	c.env(path.Child("env"), container.Env)
	c.envFrom(path.Child("envFrom"), container.EnvFrom)
	c.mounts(path.Child("volumeMounts"), container)
	c.devices(path.Child("volumeDevices"), container)
	c.pullPolicy(path.Child("imagePullPolicy"), container.ImagePullPolicy)
	c.requirements(path.Child("resources"), &container.Resources, ValidateContainerResourceName)
	c.resizePolicy(path.Child("resizePolicy"), container.ResizePolicy)
	if container.SecurityContext != nil {
		c.containerSecurity(path.Child("securityContext"), container.SecurityContext)
	}
}

func (c *checker) pullPolicy(path *field.Path, policy corev1.PullPolicy) {
	c.Add(kinds.RequireOneOf(path, policy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)...)
}

func (c *checker) ports(path *field.Path, ports []corev1.ContainerPort) {
	names := seen{}
	for i, port := range ports {
		at := path.Index(i)
		if port.Name != "" {
			if faults := validation.IsValidPortName(port.Name); len(faults) > 0 {
				c.Invalid(at.Child("name"), port.Name, faults...)
			} else if names.again(port.Name) {
				c.Add(field.Duplicate(at.Child("name"), port.Name))
			}
		}
		if port.ContainerPort == 0 {
			c.Missing(at.Child("containerPort"), "")
		} else {
			c.port(at.Child("containerPort"), intstr.FromInt32(port.ContainerPort))
		}
		if port.HostPort != 0 {
			c.port(at.Child("hostPort"), intstr.FromInt32(port.HostPort))
		}
		c.Add(kinds.OneOf(at.Child("protocol"), port.Protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)...)
	}
}

func (c *checker) port(path *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.String {
		c.Invalid(path, port.StrVal, validation.IsValidPortName(port.StrVal)...)
	} else {
		c.Invalid(path, port.IntVal, validation.IsValidPortNum(int(port.IntVal))...)
	}
}

func (c *checker) hostPortsDiffer(path *field.Path, containers []corev1.Container) {
	taken := seen{}
	for i := range containers {
		for j, port := range containers[i].Ports {
			if port.HostPort == 0 {
				continue
			}
			if key := fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort); taken.again(key) {
				c.Add(field.Duplicate(path.Index(i).Child("ports").Index(j).Child("hostPort"), key))
			}
		}
	}
}

func (c *checker) hooksAndProbes(path *field.Path, container *corev1.Container) {
	if lifecycle := container.Lifecycle; lifecycle != nil {
		c.hook(path.Child("lifecycle", "postStart"), lifecycle.PostStart)
		c.hook(path.Child("lifecycle", "preStop"), lifecycle.PreStop)
	}
	c.killingProbe(path.Child("livenessProbe"), container.LivenessProbe)
	if probe, at := container.ReadinessProbe, path.Child("readinessProbe"); probe != nil {
		c.probe(at, probe)
		if probe.TerminationGracePeriodSeconds != nil {
			c.Invalid(at.Child("terminationGracePeriodSeconds"), *probe.TerminationGracePeriodSeconds, "must not be set for readinessProbes")
		}
	}
	c.killingProbe(path.Child("startupProbe"), container.StartupProbe)
}

// killingProbe checks a liveness or startup probe, which may be nil.
func (c *checker) killingProbe(path *field.Path, probe *corev1.Probe) {
	if probe == nil {
		return
	}
	c.probe(path, probe)
	if probe.SuccessThreshold != 1 {
		c.Invalid(path.Child("successThreshold"), probe.SuccessThreshold, "must be 1")
	}
}

func (c *checker) probe(path *field.Path, probe *corev1.Probe) {
	c.handler(path, &probe.ProbeHandler, nil)
	c.Add(kinds.NotNegative(path.Child("initialDelaySeconds"), &probe.InitialDelaySeconds)...)
	c.Add(kinds.NotNegative(path.Child("timeoutSeconds"), &probe.TimeoutSeconds)...)
	c.Add(kinds.NotNegative(path.Child("periodSeconds"), &probe.PeriodSeconds)...)
	c.Add(kinds.NotNegative(path.Child("successThreshold"), &probe.SuccessThreshold)...)
	c.Add(kinds.NotNegative(path.Child("failureThreshold"), &probe.FailureThreshold)...)
	if grace := probe.TerminationGracePeriodSeconds; grace != nil && *grace <= 0 {
		c.Invalid(path.Child("terminationGracePeriodSeconds"), *grace, "must be greater than 0")
	}
}

func (c *checker) hook(path *field.Path, hook *corev1.LifecycleHandler) {
	if hook != nil {
		c.handler(path, &corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet, TCPSocket: hook.TCPSocket}, hook.Sleep)
	}
}

// handler checks the action of a probe or of a hook. Only hooks can sleep.
func (c *checker) handler(path *field.Path, h *corev1.ProbeHandler, sleep *corev1.SleepAction) {
	u := union{checker: c, path: path, noun: "handler type"}
	if u.first("exec", h.Exec != nil) && len(h.Exec.Command) == 0 {
		c.Missing(path.Child("exec", "command"), "")
	}
	if u.first("httpGet", h.HTTPGet != nil) {
		at := path.Child("httpGet")
		c.port(at.Child("port"), h.HTTPGet.Port)
		c.Add(kinds.OneOf(at.Child("scheme"), h.HTTPGet.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)...)
		for _, header := range h.HTTPGet.HTTPHeaders {
			c.Invalid(at.Child("httpHeaders"), header.Name, validation.IsHTTPHeaderName(header.Name)...)
		}
	}
	if u.first("tcpSocket", h.TCPSocket != nil) {
		c.port(path.Child("tcpSocket", "port"), h.TCPSocket.Port)
	}
	if u.first("grpc", h.GRPC != nil) {
		c.port(path.Child("grpc", "port"), intstr.FromInt32(h.GRPC.Port))
	}
	if u.first("sleep", sleep != nil) {
		c.sleep(path.Child("sleep"), sleep.Seconds)
	}
	u.requireOne()
}

func (c *checker) sleep(path *field.Path, seconds int64) {
	least, wording := int64(1), "greater than 0"
	if c.relaxed("PodLifecycleSleepActionAllowZero", sleepsForZero) {
		least, wording = 0, "non-negative"
	}
	if grace := *c.spec.TerminationGracePeriodSeconds; seconds < least || seconds > grace {
		c.Invalid(path, seconds, fmt.Sprintf("must be %s and less than terminationGracePeriodSeconds (%d)", wording, grace))
	}
}

func sleepsForZero(spec *corev1.PodSpec) bool {
	for container := range Containers(spec) {
		if slices.ContainsFunc(hooks(container), func(h *corev1.LifecycleHandler) bool { return h.Sleep != nil && h.Sleep.Seconds == 0 }) {
			return true
		}
	}
	return false
}

// union checks a struct of which exactly one member must be set.
type union struct {
	*checker
	path   *field.Path
	noun   string
	chosen bool
}

// first reports whether a member is the first that is set, and refuses it if it is a later one.
func (u *union) first(member string, set bool) bool {
	if set && u.chosen {
		u.Forbid(u.path.Child(member), "may not specify more than 1 "+u.noun)
		return false
	}
	u.chosen = u.chosen || set
	return set
}

func (u *union) requireOne() {
	if !u.chosen {
		u.Missing(u.path, "must specify a "+u.noun)
	}
}
