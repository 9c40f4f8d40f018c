package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

var podStatusRules = kinds.Rules[*corev1.Pod]{
	ReadOnly: []string{"spec", "metadata.ownerReferences"},
	Prepare: func(_ *kinds.Request, p, old *corev1.Pod) {
		if p.Status.QOSClass == "" {
			p.Status.QOSClass = old.Status.QOSClass
		}
		keepObservedGenerations(p, old)
	},
	Validate: validatePodStatus,
}

// keepObservedGenerations stops a client that does not know those fields from clearing them.
func keepObservedGenerations(p, old *corev1.Pod) {
	p.Status.ObservedGeneration = cmp.Or(p.Status.ObservedGeneration, old.Status.ObservedGeneration)
	for i, condition := range p.Status.Conditions {
		if was := podcondition.Find(old, condition.Type); was != nil {
			p.Status.Conditions[i].ObservedGeneration = cmp.Or(condition.ObservedGeneration, was.ObservedGeneration)
		}
	}
}

// podStatusCheck checks an update of a pod's status.
type podStatusCheck struct {
	kinds.Problems
	pod *corev1.Pod
}

func validatePodStatus(r *kinds.Request, p, old *corev1.Pod) field.ErrorList {
	c, path, status := podStatusCheck{pod: p}, field.NewPath("status"), &p.Status
	c.Add(podspec.ValidateAnnotations(r, p, old)...)
	conditions := path.Child("conditions")
	if !r.AtLeast(33) {
		conditions = field.NewPath("metadata", "conditions")
	}
	for i, condition := range status.Conditions {
		c.Invalid(conditions.Index(i).Child("Type"), string(condition.Type), validation.IsQualifiedName(string(condition.Type))...)
		c.Add(kinds.NotNegative(conditions.Index(i).Child("observedGeneration"), &condition.ObservedGeneration)...)
	}
	c.Add(kinds.NotNegative(path.Child("observedGeneration"), &status.ObservedGeneration)...)
	c.EmptyOrValid(path.Child("nominatedNodeName"), status.NominatedNodeName, validation.IsDNS1123Subdomain)
	c.Immutable(path.Child("qosClass"), status.QOSClass, old.Status.QOSClass)
	policy := p.Spec.RestartPolicy
	c.containers(path.Child("containerStatuses"), status.ContainerStatuses, old.Status.ContainerStatuses, policy)
	c.containers(path.Child("initContainerStatuses"), status.InitContainerStatuses, old.Status.InitContainerStatuses, policy)
	c.containers(path.Child("ephemeralContainerStatuses"), status.EphemeralContainerStatuses, old.Status.EphemeralContainerStatuses, corev1.RestartPolicyNever)
	c.claims(path.Child("resourceClaimStatuses"))
	c.addresses(path)
	return c.Errors
}

func (c *podStatusCheck) containers(path *field.Path, statuses, old []corev1.ContainerStatus, policy corev1.RestartPolicy) {
	for i := range statuses {
		status := &statuses[i]
		if status.State.Terminated == nil && c.endedForGood(status.Name, old, policy) {
			c.Forbid(path.Index(i).Child("state"), "may not be transitioned to non-terminated state")
		}
		if status.User != nil && status.User.Linux != nil {
			c.linuxUser(path.Index(i).Child("linux"), status.User.Linux)
		}
		for j, allocated := range status.AllocatedResourcesStatus {
			c.resourceHealth(path.Index(i).Child("allocatedResourcesStatus").Index(j), status.Name, allocated)
		}
	}
}

// endedForGood reports whether a container has ended and will not be restarted.
func (c *podStatusCheck) endedForGood(name string, statuses []corev1.ContainerStatus, policy corev1.RestartPolicy) bool {
	sidecar := slices.ContainsFunc(c.pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == name && podlife.IsSidecar(&init) })
	return !sidecar && policy != corev1.RestartPolicyAlways && slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool {
		ended := s.State.Terminated
		return s.Name == name && ended != nil && (ended.ExitCode == 0 || policy != corev1.RestartPolicyOnFailure)
	})
}

func (c *podStatusCheck) linuxUser(path *field.Path, user *corev1.LinuxContainerUser) {
	if podspec.IsWindows(&c.pod.Spec) {
		c.Forbid(path, "cannot be set for a windows pod")
		return
	}
	c.ID(path.Child("uid"), &user.UID)
	c.ID(path.Child("gid"), &user.GID)
	for i, group := range user.SupplementalGroups {
		c.ID(path.Child("supplementalGroups").Index(i), &group)
	}
}

func (c *podStatusCheck) resourceHealth(path *field.Path, containerName string, allocated corev1.ResourceStatus) {
	for container := range podspec.Containers(&c.pod.Spec) {
		if container.Name == containerName && !asksFor(container, allocated.Name) {
			what := "requests"
			if strings.HasPrefix(string(allocated.Name), "claim:") {
				what = "claims in a format 'claim:<claimName>/<request>' or 'claim:<claimName>' if request is empty"
			}
			c.Invalid(path.Child("name"), allocated.Name, "must match one of the container's resource "+what)
		}
	}
	var ids []corev1.ResourceID
	for i, device := range allocated.Resources {
		ids = append(ids, device.ResourceID)
		c.Add(kinds.OneOf(path.Child("resources").Index(i).Child("health"), device.Health,
			corev1.ResourceHealthStatusHealthy, corev1.ResourceHealthStatusUnhealthy, corev1.ResourceHealthStatusUnknown)...)
	}
	for i, id := range kinds.Repeats(ids) {
		c.Add(field.Duplicate(path.Child("resources").Index(i).Child("resourceID"), id))
	}
}

// asksFor reports whether a container requests a resource. A claim is named "claim:NAME" or "claim:NAME/REQUEST".
func asksFor(container *corev1.Container, name corev1.ResourceName) bool {
	_, requested := container.Resources.Requests[name]
	return requested || slices.ContainsFunc(container.Resources.Claims, func(claim corev1.ResourceClaim) bool {
		return string(name) == strings.TrimSuffix("claim:"+claim.Name+"/"+claim.Request, "/")
	})
}

func (c *podStatusCheck) claims(path *field.Path) {
	listed := map[string]bool{}
	for i, status := range c.pod.Status.ResourceClaimStatuses {
		at := path.Index(i).Child("name")
		if !slices.ContainsFunc(c.pod.Spec.ResourceClaims, func(claim corev1.PodResourceClaim) bool { return claim.Name == status.Name }) {
			c.Invalid(at, status.Name, "must match the name of an entry in `spec.resourceClaims`")
		}
		if listed[status.Name] {
			c.Add(field.Duplicate(at, status.Name))
		}
		listed[status.Name] = true
		if name := status.ResourceClaimName; name != nil {
			c.Invalid(at, *name, validation.IsDNS1123Subdomain(*name)...)
		}
	}
}

func (c *podStatusCheck) addresses(path *field.Path) {
	status := &c.pod.Status
	var podIPs, hostIPs []string
	for _, address := range status.PodIPs {
		podIPs = append(podIPs, address.IP)
	}
	for _, address := range status.HostIPs {
		hostIPs = append(hostIPs, address.IP)
	}
	c.onePerFamily(path.Child("podIPs"), podIPs, status.PodIPs)
	if len(hostIPs) > 0 && hostIPs[0] != status.HostIP {
		c.Invalid(path.Child("hostIPs").Index(0).Child("ip"), hostIPs[0], "must be equal to `hostIP`")
	}
	c.onePerFamily(path.Child("hostIPs"), hostIPs, status.HostIPs)
}

func (c *podStatusCheck) onePerFamily(path *field.Path, ips []string, value any) {
	for i, ip := range ips {
		c.Add(kinds.IP(path.Index(i), ip)...)
	}
	if len(ips) < 2 {
		return
	}
	dual, err := netutils.IsDualStackIPStrings(ips)
	if err != nil {
		c.Add(field.InternalError(path, fmt.Errorf("failed to check for dual stack with error:%w", err)))
	}
	if !dual || len(ips) > 2 {
		c.Invalid(path, value, "may specify no more than one IP for each IP family")
	}
	for i, ip := range kinds.Repeats(ips) {
		c.Add(field.Duplicate(path.Index(i), corev1.PodIP{IP: ip}))
	}
}
