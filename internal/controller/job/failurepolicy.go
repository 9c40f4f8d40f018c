package job

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

// failureAction returns what the first rule of the pod failure policy that matches a failed pod says, and why.
func failureAction(job *batchv1.Job, pod *corev1.Pod) (action batchv1.PodFailurePolicyAction, message string) {
	if job.Spec.PodFailurePolicy == nil || pod.Status.Phase != corev1.PodFailed {
		return batchv1.PodFailurePolicyActionCount, ""
	}
	for i, rule := range job.Spec.PodFailurePolicy.Rules {
		if cause := match(&rule, pod); cause != "" {
			return rule.Action, fmt.Sprintf("%s matching %s rule at index %d", cause, rule.Action, i)
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

func match(rule *batchv1.PodFailurePolicyRule, pod *corev1.Pod) (cause string) {
	if codes := rule.OnExitCodes; codes != nil {
		for _, status := range containerStatuses(pod) {
			end := status.State.Terminated
			if end != nil && end.ExitCode != 0 && ptr.Deref(codes.ContainerName, status.Name) == status.Name &&
				slices.Contains(codes.Values, end.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
				return fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d", status.Name, pod.Namespace, pod.Name, end.ExitCode)
			}
		}
	}
	for _, pattern := range rule.OnPodConditions {
		if condition := podcondition.Find(pod, pattern.Type); condition != nil && condition.Status == pattern.Status {
			return fmt.Sprintf("Pod %s/%s has condition %s", pod.Namespace, pod.Name, condition.Type)
		}
	}
	return ""
}

func ignored(job *batchv1.Job, pod *corev1.Pod) bool {
	action, _ := failureAction(job, pod)
	return action == batchv1.PodFailurePolicyActionIgnore
}

// exhaustsIndex reports whether a failed pod's index gets no further try.
func exhaustsIndex(job *batchv1.Job, pod *corev1.Pod) bool {
	action, _ := failureAction(job, pod)
	return action == batchv1.PodFailurePolicyActionFailIndex ||
		action != batchv1.PodFailurePolicyActionIgnore && attemptOf(pod).failures >= int(*job.Spec.BackoffLimitPerIndex)
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
}
