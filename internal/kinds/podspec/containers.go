// Package podspec holds the rules of pod specs and pod templates, which pods and every workload kind share.
package podspec

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Containers yields the init, regular and ephemeral containers of a spec, in that order.
func Containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		walkContainers(spec, func(_ string, _ int, c *corev1.Container) bool { return yield(c) })
	}
}

// containersAt is Containers with each container's path, given the path of the spec.
func containersAt(spec *corev1.PodSpec, path *field.Path) iter.Seq2[*field.Path, *corev1.Container] {
	return func(yield func(*field.Path, *corev1.Container) bool) {
		walkContainers(spec, func(list string, i int, c *corev1.Container) bool { return yield(path.Child(list).Index(i), c) })
	}
}

func walkContainers(spec *corev1.PodSpec, visit func(list string, index int, c *corev1.Container) bool) {
	for i := range spec.InitContainers {
		if !visit("initContainers", i, &spec.InitContainers[i]) {
			return
		}
	}
	for i := range spec.Containers {
		if !visit("containers", i, &spec.Containers[i]) {
			return
		}
	}
	for i := range spec.EphemeralContainers {
		if !visit("ephemeralContainers", i, asContainer(&spec.EphemeralContainers[i])) {
			return
		}
	}
}

func asContainer(c *corev1.EphemeralContainer) *corev1.Container {
	return (*corev1.Container)(&c.EphemeralContainerCommon)
}

// hooks returns the lifecycle handlers that a container has.
func hooks(c *corev1.Container) []*corev1.LifecycleHandler {
	if c.Lifecycle == nil {
		return nil
	}
	var handlers []*corev1.LifecycleHandler
	for _, handler := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
		if handler != nil {
			handlers = append(handlers, handler)
		}
	}
	return handlers
}
