package podspec

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// DefaultTemplate fills in the unset fields of a pod template.
func DefaultTemplate(r *release.Release, template *corev1.PodTemplateSpec) {
	dropInitContainerAnnotations(template.Annotations)
	defaultSpec(r, &template.Spec)
}

// DefaultPod fills in the unset fields of a pod's spec. A pod has defaults that a template lacks.
func DefaultPod(r *release.Release, pod *corev1.Pod) {
	dropInitContainerAnnotations(pod.Annotations)
	spec := &pod.Spec
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			requestLimits(&list[i].Resources)
			if spec.HostNetwork {
				defaultHostPorts(list[i].Ports)
			}
		}
	}
	if r.Enabled("InPlacePodVerticalScaling") && !r.AtLeast(33) {
		for i := range spec.Containers {
			defaultResizePolicy(&spec.Containers[i])
		}
	}
	if r.Enabled("PodLevelResources") {
		if r.AtLeast(firstMinorWithPodHugePages) {
			defaultPodHugePages(pod)
		}
		defaultPodRequests(pod)
	}
	kinds.DefaultPointer(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	defaultSpec(r, spec)
	if *spec.TerminationGracePeriodSeconds < 0 {
		*spec.TerminationGracePeriodSeconds = 1
	}
}

// dropInitContainerAnnotations removes the annotations that once declared init containers, which old nodes would run.
func dropInitContainerAnnotations(annotations map[string]string) {
	delete(annotations, "pod.alpha.kubernetes.io/init-containers")
	delete(annotations, "pod.alpha.kubernetes.io/init-container-statuses")
	delete(annotations, "pod.beta.kubernetes.io/init-containers")
	delete(annotations, "pod.beta.kubernetes.io/init-container-statuses")
}

func defaultSpec(r *release.Release, spec *corev1.PodSpec) {
	spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst)
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	if spec.SecurityContext == nil {
		spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	kinds.DefaultPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	RoundUp(spec.Overhead)
	if spec.Resources != nil {
		RoundUp(spec.Resources.Limits, spec.Resources.Requests)
	}
	for i := range spec.Volumes {
		defaultVolume(r, &spec.Volumes[i].VolumeSource)
	}
	for c := range Containers(spec) {
		defaultContainer(c)
	}
}

// RoundUp rounds every quantity up to a whole thousandth, as the API stores them.
func RoundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

func defaultContainer(c *corev1.Container) {
	if c.ImagePullPolicy == "" {
		c.ImagePullPolicy = defaultPullPolicy(c.Image)
	}
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		c.Ports[i].Protocol = cmp.Or(c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range c.Env {
		if variable.ValueFrom != nil {
			defaultFieldRef(variable.ValueFrom.FieldRef)
		}
	}
	RoundUp(c.Resources.Limits, c.Resources.Requests)
	defaultProbe(c.LivenessProbe)
	defaultProbe(c.ReadinessProbe)
	defaultProbe(c.StartupProbe)
	for _, hook := range hooks(c) {
		defaultHTTPGet(hook.HTTPGet)
	}
}

func defaultProbe(probe *corev1.Probe) {
	if probe == nil {
		return
	}
	probe.TimeoutSeconds = cmp.Or(probe.TimeoutSeconds, 1)
	probe.PeriodSeconds = cmp.Or(probe.PeriodSeconds, 10)
	probe.SuccessThreshold = cmp.Or(probe.SuccessThreshold, 1)
	probe.FailureThreshold = cmp.Or(probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		kinds.DefaultPointer(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		get.Path = cmp.Or(get.Path, "/")
		get.Scheme = cmp.Or(get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		ref.APIVersion = cmp.Or(ref.APIVersion, "v1")
	}
}

func defaultHostPorts(ports []corev1.ContainerPort) {
	for i := range ports {
		ports[i].HostPort = cmp.Or(ports[i].HostPort, ports[i].ContainerPort)
	}
}

// requestLimits requests each resource that has only a limit.
func requestLimits(resources *corev1.ResourceRequirements) {
	for name, limit := range resources.Limits {
		requestIfUnset(resources, name, limit)
	}
}

func requestIfUnset(resources *corev1.ResourceRequirements, name corev1.ResourceName, quantity resource.Quantity) {
	if _, set := resources.Requests[name]; set {
		return
	}
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	resources.Requests[name] = quantity.DeepCopy()
}

func defaultResizePolicy(c *corev1.Container) {
	for _, name := range computeResources {
		_, requested := c.Resources.Requests[name]
		if requested && !slices.ContainsFunc(c.ResizePolicy, func(p corev1.ContainerResizePolicy) bool { return p.ResourceName == name }) {
			c.ResizePolicy = append(c.ResizePolicy, corev1.ContainerResizePolicy{ResourceName: name, RestartPolicy: corev1.NotRequired})
		}
	}
}

// defaultPodRequests gives a pod with limits of its own the requests of its containers, or else those limits.
func defaultPodRequests(pod *corev1.Pod) {
	resources := pod.Spec.Resources
	if resources == nil || len(resources.Limits) == 0 {
		return
	}
	for _, source := range []corev1.ResourceList{containerRequests(&pod.Spec), resources.Limits} {
		for _, name := range computeResources {
			if quantity, found := source[name]; found {
				requestIfUnset(resources, name, quantity)
			}
		}
	}
}

// defaultPodHugePages limits a pod with resources of its own to its containers' huge pages, and requests the limit.
func defaultPodHugePages(pod *corev1.Pod) {
	own := pod.Spec.Resources
	if own == nil || len(own.Limits)+len(own.Requests) == 0 {
		return
	}
	limits := resourcehelper.AggregateContainerLimits(&corev1.Pod{Spec: pod.Spec}, resourcehelper.PodResourcesOptions{})
	maps.DeleteFunc(limits, func(name corev1.ResourceName, _ resource.Quantity) bool {
		_, requested := own.Requests[name]
		return requested || !isHugePages(name)
	})
	if maps.Copy(limits, own.Limits); len(limits) > 0 {
		own.Limits = limits
	}
	for name, limit := range own.Limits {
		if isHugePages(name) {
			requestIfUnset(own, name, limit)
		}
	}
}

// containerRequests is the most that a pod's containers request at any one time.
func containerRequests(spec *corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}
