package podstate

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// rank orders pods by the first element that differs. The lower is deleted first.
type rank [9]int64

// SortByProgress puts first the pods that have come least far, whose deletion loses the least work.
func SortByProgress(pods []*corev1.Pod) {
	sortByRank(pods, func(pod *corev1.Pod) rank {
		return rankOf(pod, 0, 0, func(t time.Time) int64 { return -t.Unix() })
	})
}

// SortForScaleDown puts first the replicas that are best deleted. Beyond progress it weighs deletion costs and how
// many of the related pods share a node. Ages count only by their order of magnitude, so that a scale-down does not
// simply undo the last scale-up, which may be what evened out the zones.
func SortForScaleDown(pods, related []*corev1.Pod, now time.Time) {
	crowding := map[string]int64{}
	for _, pod := range related {
		if Active(pod) {
			crowding[pod.Spec.NodeName]++
		}
	}
	age := func(t time.Time) int64 { return int64(bits.Len64(uint64(max(now.Sub(t), 0)))) }
	sortByRank(pods, func(pod *corev1.Pod) rank {
		cost, _ := strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32) // none costs 0
		return rankOf(pod, cost, crowding[pod.Spec.NodeName], age)
	})
}

func rankOf(pod *corev1.Pod, cost, crowding int64, age func(time.Time) int64) rank {
	var bound, phase, ready, readyAge int64
	if pod.Spec.NodeName != "" {
		bound = 1
	}
	switch pod.Status.Phase {
	case corev1.PodUnknown:
		phase = 1
	case corev1.PodRunning:
		phase = 2
	}
	if since, ok := ReadySince(pod); ok {
		ready, readyAge = 1, age(since)
	}
	regular, sidecar := mostRestarts(pod)
	return rank{bound, phase, ready, cost, -crowding, readyAge, -int64(regular), -int64(sidecar), age(pod.CreationTimestamp.Time)}
}

func mostRestarts(pod *corev1.Pod) (regular, sidecar int32) {
	for i := range pod.Status.ContainerStatuses {
		regular = max(regular, pod.Status.ContainerStatuses[i].RestartCount)
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == status.Name && podlife.IsSidecar(&c) }) {
			sidecar = max(sidecar, status.RestartCount)
		}
	}
	return regular, sidecar
}

func sortByRank(pods []*corev1.Pod, rankOf func(*corev1.Pod) rank) {
	ranks := make(map[*corev1.Pod]*rank, len(pods))
	for _, pod := range pods {
		ranks[pod] = new(rankOf(pod))
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(slices.Compare(ranks[a][:], ranks[b][:]), cmp.Compare(a.UID, b.UID))
	})
}
