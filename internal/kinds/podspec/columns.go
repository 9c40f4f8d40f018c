package podspec

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// ContainersColumn shows the names of a template's containers.
func ContainersColumn[T kinds.Object](priority int32, template func(T) *corev1.PodTemplateSpec) kinds.Column[T] {
	return kinds.Column[T]{
		Name: "Containers", Priority: priority, Description: "The names of the template's containers.",
		Cell: containersCell(template, func(c *corev1.Container) string { return c.Name }),
	}
}

// ImagesColumn shows the images of a template's containers.
func ImagesColumn[T kinds.Object](priority int32, template func(T) *corev1.PodTemplateSpec) kinds.Column[T] {
	return kinds.Column[T]{
		Name: "Images", Priority: priority, Description: "The images of the template's containers.",
		Cell: containersCell(template, func(c *corev1.Container) string { return c.Image }),
	}
}

func containersCell[T kinds.Object](template func(T) *corev1.PodTemplateSpec, text func(*corev1.Container) string) func(T, time.Time) any {
	return func(obj T, _ time.Time) any {
		containers := template(obj).Spec.Containers
		texts := make([]string, len(containers))
		for i := range containers {
			texts[i] = text(&containers[i])
		}
		return strings.Join(texts, ",")
	}
}

// CountColumn shows a number of pods.
func CountColumn[T kinds.Object](name, description string, count func(T) int32) kinds.Column[T] {
	return kinds.Column[T]{
		Name: name, Type: "integer", Description: description,
		Cell: func(obj T, _ time.Time) any { return int64(count(obj)) },
	}
}

// SelectorColumn shows, in a wide table, which pods a workload selects.
func SelectorColumn[T kinds.Object](selector func(T) string) kinds.Column[T] {
	return kinds.Column[T]{
		Name: "Selector", Priority: 1, Description: "The labels of the pods that belong to this object.",
		Cell: func(obj T, _ time.Time) any { return selector(obj) },
	}
}
