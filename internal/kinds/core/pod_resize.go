package core

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// resizeProposed says that the node has not yet looked at a resize.
const resizeProposed corev1.PodResizeStatus = "Proposed"

var resizeRules = kinds.Rules[*corev1.Pod]{ReadOnly: outsidePodSpec, Prepare: prepareResize, Validate: validateResize}

// firstMinorResizingSidecars also leaves it to the node to report a resize.
const firstMinorResizingSidecars = 33

// resizesByUpdate reports whether a plain update may resize, as it could before there was a subresource.
func resizesByUpdate(r *kinds.Request) bool {
	return !r.AtLeast(32) && r.Enabled("InPlacePodVerticalScaling")
}

// prepareResize keeps only the resources and resize policies of containers from what was sent.
func prepareResize(r *kinds.Request, p, old *corev1.Pod) {
	sent := p.Spec
	old.Spec.DeepCopyInto(&p.Spec)
	if r.AtLeast(firstMinorResizingSidecars) {
		takeResourcesInOrder(&p.Spec.Containers, sent.Containers)
		takeResourcesInOrder(&p.Spec.InitContainers, sent.InitContainers)
	} else {
		takeResources(p.Spec.Containers, sent.Containers)
		proposeResize(p, old)
	}
	settleSpec(r, p, old)
}

func takeResources(containers, sent []corev1.Container) {
	for _, wanted := range sent {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == wanted.Name }); i >= 0 {
			containers[i].Resources, containers[i].ResizePolicy = wanted.Resources, wanted.ResizePolicy
		}
	}
}

// takeResourcesInOrder also takes other names, or a list of another length, for validation to refuse.
func takeResourcesInOrder(containers *[]corev1.Container, sent []corev1.Container) {
	if len(*containers) != len(sent) {
		*containers = sent
		return
	}
	for i, wanted := range sent {
		c := &(*containers)[i]
		c.Name, c.Resources, c.ResizePolicy = wanted.Name, wanted.Resources, wanted.ResizePolicy
	}
}

func validateSameNames(path *field.Path, containers, old []corev1.Container) (errs field.ErrorList) {
	if len(containers) != len(old) {
		return field.ErrorList{field.Forbidden(path, "containers may not be added or removed on resize")}
	}
	for i := range containers {
		if containers[i].Name != old[i].Name {
			errs = append(errs, field.Forbidden(path.Index(i).Child("name"), "containers may not be renamed or reordered on resize"))
		}
	}
	return errs
}

func proposeResize(p, old *corev1.Pod) {
	for i, was := range old.Spec.Containers[:min(len(old.Spec.Containers), len(p.Spec.Containers))] {
		if wanted := p.Spec.Containers[i].Resources; wanted.Requests != nil && !apiequality.Semantic.DeepEqual(wanted, was.Resources) {
			p.Status.Resize = resizeProposed
		}
	}
}

func validateResize(r *kinds.Request, p, old *corev1.Pod) field.ErrorList {
	switch {
	case isStaticPod(old):
		return field.ErrorList{field.Forbidden(field.NewPath(""), "static pods cannot be resized")}
	case old.Spec.Resources != nil:
		return field.ErrorList{field.Forbidden(field.NewPath(""), "pods with pod-level resources cannot be resized")}
	case podspec.IsWindows(&old.Spec):
		return field.ErrorList{field.Forbidden(field.NewPath(""), "windows pods cannot be resized")}
	}
	problems, path := kinds.Problems{Errors: podspec.ValidatePod(r, p, old)}, field.NewPath("spec")
	if podspec.QOSClass(&p.Spec) != old.Status.QOSClass {
		problems.Invalid(path, p.Status.QOSClass, "Pod QOS Class may not change as a result of resizing")
	}
	if !nodeCanResize(old) {
		problems.Forbid(path, "Pod running on node without support for resize")
	}
	if errs := append(validateSameNames(path.Child("containers"), p.Spec.Containers, old.Spec.Containers),
		validateSameNames(path.Child("initContainers"), p.Spec.InitContainers, old.Spec.InitContainers)...); errs != nil {
		return append(problems.Errors, errs...)
	}
	c := resizeCheck{Problems: problems, request: r}
	for i := range p.Spec.Containers {
		c.container(path.Child("containers").Index(i).Child("resources"), &p.Spec.Containers[i], &old.Spec.Containers[i])
	}
	for i := range p.Spec.InitContainers {
		if wanted, was := &p.Spec.InitContainers[i], &old.Spec.InitContainers[i]; podlife.IsSidecar(was) {
			c.container(path.Child("initContainers").Index(i).Child("resources"), wanted, was)
		} else if !apiequality.Semantic.DeepEqual(wanted, was) {
			c.Forbid(path, "resources for non-sidecar init containers are immutable")
		}
	}
	if c.othersChanged {
		c.Forbid(path, "only cpu and memory resources are mutable")
	}
	return c.Errors
}

type resizeCheck struct {
	kinds.Problems
	request       *kinds.Request
	othersChanged bool
}

func (c *resizeCheck) container(path *field.Path, container, old *corev1.Container) {
	wanted, was := container.Resources, old.Resources
	if dropsResource(wanted.Requests, was.Requests) {
		c.Forbid(path.Child("requests"), "resource requests cannot be removed")
	}
	if dropsResource(wanted.Limits, was.Limits) {
		c.Forbid(path.Child("limits"), "resource limits cannot be removed")
	}
	c.othersChanged = c.othersChanged || !apiequality.Semantic.DeepEqual(fixedResources(wanted), fixedResources(was))
	c.othersChanged = c.othersChanged || c.request.AtLeast(firstMinorResizingSidecars) && !slices.Equal(container.ResizePolicy, old.ResizePolicy)
	restarts := slices.Contains(container.ResizePolicy, corev1.ContainerResizePolicy{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer})
	// Only 1.33 refuses to narrow the memory of a container that keeps running.
	if limit, limited := wanted.Limits[corev1.ResourceMemory]; limited && !restarts && c.request.Release.Minor() == 33 {
		if before, wasLimited := was.Limits[corev1.ResourceMemory]; !wasLimited {
			c.Forbid(path.Child("limits").Key("memory"), "memory limits cannot be added unless resizePolicy is RestartContainer")
		} else if limit.Cmp(before) < 0 {
			c.Forbid(path.Child("limits").Key("memory"), "memory limits cannot be decreased unless resizePolicy is RestartContainer")
		}
	}
}

// nodeCanResize tells by the first running container: a node that can resize reports its resources.
func nodeCanResize(p *corev1.Pod) bool {
	i := slices.IndexFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
	return i < 0 || p.Status.ContainerStatuses[i].Resources != nil
}

func dropsResource(list, old corev1.ResourceList) bool {
	for name := range old {
		if _, kept := list[name]; !kept {
			return true
		}
	}
	return false
}

// fixedResources leaves out what a resize may change.
func fixedResources(all corev1.ResourceRequirements) *corev1.ResourceRequirements {
	fixed := all.DeepCopy()
	for _, list := range []corev1.ResourceList{fixed.Requests, fixed.Limits} {
		delete(list, corev1.ResourceCPU)
		delete(list, corev1.ResourceMemory)
	}
	return fixed
}
