package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/ptr"
)

const outageToleranceSeconds = 300

// newDefaultTolerationSeconds lets a pod sit out five minutes of its node's outage, unless it says otherwise.
func newDefaultTolerationSeconds(Config) k8sadmission.Interface {
	return plugin{mutate: func(_ context.Context, a k8sadmission.Attributes) error {
		pod, ok := written[*corev1.Pod](a, k8sadmission.Create, k8sadmission.Update)
		if !ok {
			return nil
		}
		for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
			mentioned := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
				return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
			})
			if !mentioned {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
					Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
					TolerationSeconds: ptr.To[int64](outageToleranceSeconds),
				})
			}
		}
		return nil
	}}
}
