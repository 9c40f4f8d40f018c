package eviction

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/staticpod"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// criticalPriority is that of system-cluster-critical.
const criticalPriority = 2_000_000_000

// Exempt reports whether a pod is one that the node must keep: a static or a critical one.
func Exempt(pod *corev1.Pod) bool {
	return staticpod.Is(pod) || priority(pod) >= criticalPriority
}

func priority(pod *corev1.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }

// Refusal says why a node under these pressures does not admit a pod. It is empty if the node does.
func Refusal(pod *corev1.Pod, pressures []corev1.NodeConditionType) string {
	if len(pressures) == 0 || Exempt(pod) {
		return ""
	}
	taint := &corev1.Taint{Key: corev1.TaintNodeMemoryPressure, Effect: corev1.TaintEffectNoSchedule}
	tolerant := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, taint, false) })
	if len(pressures) == 1 && pressures[0] == corev1.NodeMemoryPressure && (tolerant || pod.Status.QOSClass != corev1.PodQOSBestEffort) {
		return ""
	}
	return fmt.Sprintf("The node had condition: %v. ", pressures)
}

// Victim returns the first pod to evict, of at least one. Pods that use more than they requested go first, then those of
// lower priority, then those that are furthest over their request. Inodes and process IDs cannot be requested.
func (s Shortage) Victim(pods []stats.Pod) *stats.Pod {
	type candidate struct {
		*stats.Pod
		within, excess int64
	}
	candidates := make([]candidate, len(pods))
	for i := range pods {
		request := resourcehelper.PodRequests(pods[i].Object, resourcehelper.PodResourcesOptions{})[s.Resource]
		candidates[i] = candidate{Pod: &pods[i], excess: s.usage(&pods[i]) - request.Value()}
		if candidates[i].excess <= 0 && s.Resource != PIDs {
			candidates[i].within = 1
		}
	}
	return slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.within, b.within), cmp.Compare(priority(a.Object), priority(b.Object)), cmp.Compare(b.excess, a.excess))
	}).Pod
}

func (s Shortage) usage(pod *stats.Pod) int64 {
	var files runtime.DiskUsage
	if s.nodeFS {
		files = pod.OnNodeFS()
	}
	if s.imageFS {
		files = files.Plus(pod.OnImageFS())
	}
	switch s.Resource {
	case corev1.ResourceMemory:
		return int64(pod.WorkingSetBytes)
	case PIDs:
		return int64(pod.Tasks)
	case Inodes:
		return int64(files.Inodes)
	}
	return int64(files.Bytes)
}

// Explain is the message in the status of a pod that is evicted for the shortage.
func (s Shortage) Explain(pod *stats.Pod) string {
	format := resource.BinarySI
	if s.Resource == Inodes || s.Resource == PIDs {
		format = resource.DecimalSI
	}
	message := fmt.Sprintf("The node was low on resource: %s. Threshold quantity: %v, available: %v. ",
		s.Resource, resource.NewQuantity(s.mark, format), resource.NewQuantity(s.available, format))
	for _, c := range pod.Containers {
		m, _ := lifecycle.Find(pod.Object, c.State.Name)
		used := map[corev1.ResourceName]uint64{corev1.ResourceMemory: c.WorkingSetBytes, corev1.ResourceEphemeralStorage: pod.EphemeralOf(c).Bytes}[s.Resource]
		if request := m.Resources.Requests[s.Resource]; int64(used) > request.Value() {
			message += fmt.Sprintf("Container %s was using %v, request is %v, has larger consumption of %s. ",
				m.Name, resource.NewQuantity(int64(used), resource.BinarySI), &request, s.Resource)
		}
	}
	return message
}
