package statefulset

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// plan is the next step of a set.
type plan struct {
	create []int // ordinals
	delete []*corev1.Pod
}

type planner struct {
	plan
	set          *appsv1.StatefulSet
	byOrdinal    map[int]*corev1.Pod
	ordered      bool
	availability podstate.Availability
}

// decide first fills gaps, then removes surplus pods, then replaces those of other revisions.
func decide(set *appsv1.StatefulSet, pods []*corev1.Pod, updateRevision string, now time.Time) plan {
	p := &planner{
		set: set, byOrdinal: make(map[int]*corev1.Pod, len(pods)), ordered: set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		availability: podstate.Availability{MinReadySeconds: set.Spec.MinReadySeconds, Now: now},
	}
	var surplus []*corev1.Pod
	for _, pod := range pods {
		if condemned(set, pod) {
			surplus = append(surplus, pod)
		} else {
			p.byOrdinal[ordinalOf(pod)] = pod
		}
	}
	if p.fill() && p.trim(surplus) && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		p.update(updateRevision)
	}
	return p.plan
}

// fill reports whether later steps may go ahead.
func (p *planner) fill() bool {
	first, end := ordinals(p.set)
	for ordinal := first; ordinal < end; ordinal++ {
		pod := p.byOrdinal[ordinal]
		if pod == nil {
			p.create = append(p.create, ordinal)
		} else if podlife.Finished(pod) {
			p.remove(pod)
		}
		if p.ordered && !p.healthy(pod) || len(p.create) == podcontrol.Burst {
			return false
		}
	}
	return true
}

// trim reports whether later steps may go ahead.
func (p *planner) trim(surplus []*corev1.Pod) bool {
	if !p.ordered || len(surplus) == 0 {
		for _, pod := range surplus {
			p.remove(pod)
		}
		return true
	}
	// The highest goes first. If it is unhealthy it may do so only when it is the only one that is.
	slices.SortFunc(surplus, func(a, b *corev1.Pod) int { return cmp.Compare(ordinalOf(b), ordinalOf(a)) })
	if p.healthy(surplus[0]) || !slices.ContainsFunc(surplus[1:], func(pod *corev1.Pod) bool { return !p.healthy(pod) }) {
		p.remove(surplus[0])
	}
	return false
}

func (p *planner) update(revision string) {
	first, end := ordinals(p.set)
	strategy := ptr.Deref(p.set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	budget := max(controller.Portion(strategy.MaxUnavailable, end-first, false), 1)
	// With maxUnavailable every unhealthy pod counts against the budget. Without it only those with a higher ordinal do.
	if strategy.MaxUnavailable != nil {
		for ordinal := first; ordinal < end; ordinal++ {
			if !p.healthy(p.byOrdinal[ordinal]) {
				budget--
			}
		}
	}
	for ordinal := end - 1; ordinal >= first+int(ptr.Deref(strategy.Partition, 0)) && budget > 0; ordinal-- {
		pod := p.byOrdinal[ordinal]
		if pod != nil && podstate.Active(pod) && revisionOf(pod) != revision {
			p.remove(pod)
			budget--
		} else if strategy.MaxUnavailable == nil && !p.healthy(pod) {
			budget--
		}
	}
}

func (p *planner) remove(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		p.delete = append(p.delete, pod)
	}
}

func (p *planner) healthy(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && p.availability.Available(pod)
}

// staysOnCurrentRevision reports whether a missing pod is one that the rollout has not reached.
func staysOnCurrentRevision(set *appsv1.StatefulSet, ordinal int) bool {
	first, _ := ordinals(set)
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return ordinal < first+int(ptr.Deref(rolling.Partition, 0))
	}
	return set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && ordinal < first+int(set.Status.CurrentReplicas)
}

// count fills in a status whose revisions are set, and returns when it will change by the passing of time alone.
func count(status *appsv1.StatefulSetStatus, set *appsv1.StatefulSet, pods []*corev1.Pod, now time.Time) time.Time {
	availability := podstate.Availability{MinReadySeconds: set.Spec.MinReadySeconds, Now: now}
	status.ObservedGeneration, status.Replicas = set.Generation, int32(len(pods))
	status.ReadyReplicas, status.AvailableReplicas = 0, 0
	byRevision := map[string]int32{}
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && podstate.Ready(pod) {
			status.ReadyReplicas++
			if availability.Available(pod) {
				status.AvailableReplicas++
			}
		}
		if pod.DeletionTimestamp == nil {
			byRevision[revisionOf(pod)]++
		}
	}
	status.UpdatedReplicas = byRevision[status.UpdateRevision]
	if wanted := ptr.Deref(set.Spec.Replicas, 1); set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType &&
		status.UpdatedReplicas >= wanted && status.ReadyReplicas >= wanted {
		status.CurrentRevision = status.UpdateRevision
	}
	status.CurrentReplicas = byRevision[status.CurrentRevision]
	return availability.NextChange
}
