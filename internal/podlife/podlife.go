// Package podlife says how long a pod and its containers run.
package podlife

import corev1 "k8s.io/api/core/v1"

// Finished reports whether a pod has succeeded or failed, which it then stays.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsSidecar reports whether an init container runs for as long as its pod.
func IsSidecar(container *corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
