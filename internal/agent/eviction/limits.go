package eviction

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
)

// LimitsStorage reports whether Overrun can ever find something in a pod.
func LimitsStorage(pod *corev1.Pod) bool {
	limit := storageLimit(pod)
	return limit.Sign() > 0 || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		limit := sizeLimit(v)
		return limit.Sign() > 0
	})
}

func storageLimit(pod *corev1.Pod) resource.Quantity {
	return resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceEphemeralStorage]
}

// sizeLimit is zero for a volume in memory, whose file system enforces it.
func sizeLimit(v corev1.Volume) resource.Quantity {
	if dir := v.EmptyDir; dir != nil && dir.SizeLimit != nil && dir.Medium == corev1.StorageMediumDefault {
		return *dir.SizeLimit
	}
	return resource.Quantity{}
}

// Overrun names a limit on local storage that the pod has passed. It is empty if there is none.
func Overrun(pod *stats.Pod) string {
	over := func(used uint64, limit resource.Quantity) bool {
		return limit.Sign() > 0 && int64(used) > limit.Value()
	}
	for _, v := range pod.Object.Spec.Volumes {
		limit := sizeLimit(v)
		if slices.ContainsFunc(pod.Volumes, func(measured stats.Volume) bool { return measured.Name == v.Name && over(measured.Bytes, limit) }) {
			return fmt.Sprintf("Usage of EmptyDir volume %q exceeds the limit %q. ", v.Name, &limit)
		}
	}
	if limit := storageLimit(pod.Object); over(pod.Ephemeral().Bytes, limit) {
		return fmt.Sprintf("Pod ephemeral local storage usage exceeds the total limit of containers %v. ", &limit)
	}
	for _, c := range pod.Containers {
		m, _ := lifecycle.Find(pod.Object, c.State.Name)
		if limit := m.Resources.Limits[corev1.ResourceEphemeralStorage]; over(pod.EphemeralOf(c).Bytes, limit) {
			return fmt.Sprintf("Container %s exceeded its local ephemeral storage limit %q. ", m.Name, &limit)
		}
	}
	return ""
}
