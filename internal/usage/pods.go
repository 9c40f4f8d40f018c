package usage

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	requestsPrefix = "requests."
	limitsPrefix   = "limits."
)

func isCompute(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
}

// isPodAmount is true of the entries that limit what pods ask for. Extended resources have only a requests entry.
func isPodAmount(entry corev1.ResourceName) bool {
	if limited, ok := strings.CutPrefix(string(entry), limitsPrefix); ok {
		return isCompute(corev1.ResourceName(limited))
	}
	name, prefixed := strings.CutPrefix(string(entry), requestsPrefix)
	extended := strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
	return isCompute(corev1.ResourceName(name)) || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) || prefixed && extended
}

// expiry is when a pod that is being deleted stops counting, so that a lost node cannot use up a quota for good.
// It is zero for anything else.
func expiry(obj client.Object) time.Time {
	pod, ok := obj.(*corev1.Pod)
	if !ok || pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
}

func addPod(amounts corev1.ResourceList, r *release.Release, pod *corev1.Pod, now time.Time) {
	ends := expiry(pod)
	if podlife.Finished(pod) || !ends.IsZero() && !now.Before(ends) {
		delete(amounts, corev1.ResourcePods) // count/pods counts every pod that is stored
		return
	}
	options := resourcehelper.PodResourcesOptions{
		UseStatusResources: r.Enabled("InPlacePodVerticalScaling"), SkipPodLevelResources: !r.Enabled("PodLevelResources"),
	}
	add := func(entry corev1.ResourceName, from corev1.ResourceList, name corev1.ResourceName) {
		if isPodAmount(entry) {
			amounts[entry] = from[name]
		}
	}
	requests, limits := resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options)
	for name := range requests {
		add(name, requests, name)
		add(requestsPrefix+name, requests, name)
	}
	for name := range limits {
		add(limitsPrefix+name, limits, name)
	}
}

// Unstated returns the sorted names of a pod's containers that do not say how much they use of an entry. Only CPU
// and memory must be stated.
func Unstated(r *release.Release, pod *corev1.Pod, entry corev1.ResourceName) []string {
	text, isLimit := strings.CutPrefix(strings.TrimPrefix(string(entry), requestsPrefix), limitsPrefix)
	name := corev1.ResourceName(text)
	if name != corev1.ResourceCPU && name != corev1.ResourceMemory || r.Enabled("PodLevelResources") && resourcehelper.IsPodLevelResourcesSet(pod) {
		return nil
	}
	var silent []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		stated := container.Resources.Requests
		if isLimit {
			stated = container.Resources.Limits
		}
		if _, ok := stated[name]; !ok {
			silent = append(silent, container.Name)
		}
	}
	slices.Sort(silent)
	return silent
}
