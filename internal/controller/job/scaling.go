package job

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

// scale plans the creations and deletions that bring the number of active pods to what the Job needs.
func (p *planner) scale(notBefore time.Time) {
	wanted := p.wantedActive()
	kept, surplus := p.splitActive(wanted)
	// A pod that the controller itself removes has not failed, so it is released uncounted.
	p.delete = surplus[:min(len(surplus), podcontrol.Burst)]
	p.release = append(p.release, p.delete...)
	p.track = slices.DeleteFunc(slices.Clone(kept), tracked)

	occupying := kept
	if waitsForTermination(p.job) {
		occupying = slices.Concat(kept, p.terminating)
	}
	missing := min(wanted-len(occupying), podcontrol.Burst)
	switch {
	case len(surplus) > 0 || missing <= 0:
	case p.job.Spec.BackoffLimitPerIndex == nil && p.now.Time.Before(notBefore):
		p.wakeAt = controller.Earliest(p.wakeAt, notBefore)
	case indexed(p.job):
		p.startIndexes(missing, occupying)
	default:
		p.create = make([]attempt, missing)
	}
}

func (p *planner) wantedActive() int {
	spec := &p.job.Spec
	parallelism := int(ptr.Deref(spec.Parallelism, 1))
	switch {
	case ptr.Deref(spec.Suspend, false):
		return 0
	case spec.Completions != nil:
		return max(min(int(*spec.Completions-p.succeeded), parallelism), 0)
	case p.succeeded > 0:
		return len(p.active) // the work queue is empty: let the others finish
	}
	return parallelism
}

func (p *planner) splitActive(wanted int) (kept, surplus []*corev1.Pod) {
	ranked := slices.Clone(p.active)
	podstate.SortByProgress(ranked)
	taken := sets.New[int]()
	for _, pod := range slices.Backward(ranked) {
		index := indexOf(pod)
		if len(kept) == wanted || indexed(p.job) && (!p.inRange(pod) || taken.Has(index) || p.settled(index)) {
			surplus = append(surplus, pod)
			continue
		}
		kept = append(kept, pod)
		taken.Insert(index)
	}
	return kept, surplus
}

func (p *planner) settled(index int) bool {
	return p.completedIndexes.has(index) || p.failedIndexes.has(index)
}

// startIndexes starts the lowest indexes that are open. One that waits out its back-off keeps its place.
func (p *planner) startIndexes(count int, occupying []*corev1.Pod) {
	busy := sets.New[int]()
	for _, pod := range occupying {
		busy.Insert(indexOf(pod))
	}
	for index := 0; index < int(*p.job.Spec.Completions) && count > 0; index++ {
		if run, done := p.completedIndexes.find(index); done {
			index = p.completedIndexes[run].last
		}
		if busy.Has(index) || p.settled(index) {
			continue
		}
		count--
		next := attempt{index: index}
		if failed := p.lastFailure[index]; failed != nil {
			next = attemptAfter(p.job, failed)
			if at := finishTime(failed).Add(delayAfter(next.tries())); p.now.Time.Before(at) {
				p.wakeAt = controller.Earliest(p.wakeAt, at)
				continue
			}
		}
		p.create = append(p.create, next)
	}
}
