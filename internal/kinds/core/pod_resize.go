package core

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// resizeProposed says that the node has not yet looked at a resize.
const resizeProposed corev1.PodResizeStatus = "Proposed"

var resizeRules = kinds.Rules[*corev1.Pod]{ReadOnly: outsidePodSpec, Prepare: prepareResize, Validate: validateResize}

// prepareResize keeps only the resources and resize policies of regular containers from what was sent.
func prepareResize(r *kinds.Request, p, old *corev1.Pod) {
	sent := p.Spec.Containers
	old.Spec.DeepCopyInto(&p.Spec)
	for _, wanted := range sent {
		i := slices.IndexFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == wanted.Name })
		if i < 0 {
			continue
		}
		p.Spec.Containers[i].Resources, p.Spec.Containers[i].ResizePolicy = wanted.Resources, wanted.ResizePolicy
		if wanted.Resources.Requests != nil && !apiequality.Semantic.DeepEqual(wanted.Resources, old.Spec.Containers[i].Resources) {
			p.Status.Resize = resizeProposed
		}
	}
	podspec.DropGated(r, &p.Spec, &old.Spec)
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
	othersChanged := false
	for i := range p.Spec.Containers {
		wanted, was, at := p.Spec.Containers[i].Resources, old.Spec.Containers[i].Resources, path.Child("containers").Index(i).Child("resources")
		if dropsResource(wanted.Requests, was.Requests) {
			problems.Forbid(at.Child("requests"), "resource requests cannot be removed")
		}
		if dropsResource(wanted.Limits, was.Limits) {
			problems.Forbid(at.Child("limits"), "resource limits cannot be removed")
		}
		othersChanged = othersChanged || !apiequality.Semantic.DeepEqual(fixedResources(wanted), fixedResources(was))
	}
	if othersChanged {
		problems.Forbid(path, "only cpu and memory resources are mutable")
	}
	return problems.Errors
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
