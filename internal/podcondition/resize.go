package podcondition

import corev1 "k8s.io/api/core/v1"

// Resize says how far a resize is, in whichever way the pod's version reports it. It is empty if there is none.
func Resize(pod *corev1.Pod) corev1.PodResizeStatus {
	if pending := Find(pod, corev1.PodResizePending); pending != nil {
		return corev1.PodResizeStatus(pending.Reason)
	}
	if Find(pod, corev1.PodResizeInProgress) != nil {
		return corev1.PodResizeStatusInProgress
	}
	return pod.Status.Resize
}
