package podspec

import (
	corev1 "k8s.io/api/core/v1"
)

// computeResources are the resources that decide a pod's class, and the only ones that can be resized.
var computeResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// QOSClass computes the quality of service class of a pod.
func QOSClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	allLimited := true
	count := func(resources *corev1.ResourceRequirements) {
		addPositive(requests, resources.Requests)
		if addPositive(limits, resources.Limits) < len(computeResources) {
			allLimited = false
		}
	}
	if spec.Resources != nil {
		count(spec.Resources)
	} else {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				count(&list[i].Resources)
			}
		}
	}
	switch {
	case len(requests)+len(limits) == 0:
		return corev1.PodQOSBestEffort
	case allLimited && requests.Cpu().Equal(*limits.Cpu()) && requests.Memory().Equal(*limits.Memory()):
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

// addPositive adds the positive compute resources of list to sum, and returns how many there were.
func addPositive(sum, list corev1.ResourceList) int {
	added := 0
	for _, name := range computeResources {
		if quantity := list[name].DeepCopy(); quantity.Sign() > 0 {
			quantity.Add(sum[name])
			sum[name] = quantity
			added++
		}
	}
	return added
}
