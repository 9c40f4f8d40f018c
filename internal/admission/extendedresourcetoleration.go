package admission

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"
)

// newExtendedResourceToleration lets a pod that asks for a device onto the nodes that are tainted with its name.
func newExtendedResourceToleration(Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(_ context.Context, _ string, pod *corev1.Pod) error {
		asked := corev1.ResourceList{}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			maps.Copy(asked, container.Resources.Requests)
		}
		for _, name := range slices.Sorted(maps.Keys(asked)) {
			extended := strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
			toleration := corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
			if extended && !slices.Contains(pod.Spec.Tolerations, toleration) {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
			}
		}
		return nil
	})}
}
