package deployment

import (
	"cmp"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// rollout works out the next step of one Deployment. It writes nothing: the outcome is in its members and status.
type rollout struct {
	d          *appsv1.Deployment
	now        metav1.Time
	current    *member   // the set that has the Deployment's template, or nil
	old        []*member // the others, oldest first
	oldPodsRun bool      // a pod of an old set has not finished, even if it has been deleted

	status appsv1.DeploymentStatus
}

func newRollout(d *appsv1.Deployment, sets []*appsv1.ReplicaSet, now metav1.Time) *rollout {
	r := &rollout{d: d, now: now, status: *d.Status.DeepCopy()}
	// Sets are often made within one second, and then their revisions tell their order.
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(revisionOf(a), revisionOf(b)), cmp.Compare(a.Name, b.Name))
	})
	for _, set := range sets {
		if r.current == nil && sameTemplate(&set.Spec.Template, &d.Spec.Template) {
			r.current = newMember(set)
		} else {
			r.old = append(r.old, newMember(set))
		}
	}
	return r
}

func (r *rollout) step() {
	if r.d.DeletionTimestamp != nil {
		r.countReplicas()
		return
	}
	r.notePause()
	if r.current != nil {
		r.refreshCurrent()
	}
	if r.d.Spec.Paused || r.resized() {
		r.rescale()
		r.countReplicas()
		return
	}
	if r.rolling() {
		r.roll()
	} else {
		r.recreate()
	}
	r.countReplicas()
	r.noteProgress()
	r.noteReplicaFailure()
}

// roll grows the current set as far as maxSurge allows, or else shrinks the old ones as far as maxUnavailable does.
func (r *rollout) roll() {
	if r.current == nil {
		r.addCurrent()
	}
	room := max(r.replicas()+r.maxSurge()-totalSize(r.all()), 0)
	if target := min(r.current.size()+room, r.replicas()); target != r.current.size() {
		r.resize(r.current, target)
		return
	}
	minAvailable := r.replicas() - r.maxUnavailable()
	spare := totalSize(r.old) + r.current.available() - minAvailable
	// Replicas that are not available go first: they cost nothing, and would otherwise block the rollout.
	for _, set := range r.old {
		spare -= r.shrink(set, min(spare, set.size()-set.available()))
	}
	spare = -minAvailable
	for _, set := range r.all() {
		spare += set.available()
	}
	for _, set := range r.old {
		spare -= r.shrink(set, min(spare, set.size()))
	}
}

// recreate starts the current set only when every old pod has stopped.
func (r *rollout) recreate() {
	waiting := r.oldPodsRun
	for _, set := range r.old {
		if r.shrink(set, set.size()) > 0 || !set.drained() {
			waiting = true
		}
	}
	if waiting {
		return
	}
	if r.current == nil {
		r.addCurrent()
	}
	r.resize(r.current, r.replicas())
}

func (r *rollout) shrink(set *member, by int32) int32 {
	if by <= 0 {
		return 0
	}
	r.resize(set, set.size()-by)
	return by
}

// expired returns the empty old sets that are beyond the history limit.
func (r *rollout) expired() []*appsv1.ReplicaSet {
	if r.d.DeletionTimestamp != nil || !r.d.Spec.Paused && !r.complete() {
		return nil
	}
	alive := slices.DeleteFunc(slices.Clone(r.old), func(set *member) bool { return set.DeletionTimestamp != nil })
	slices.SortStableFunc(alive, func(a, b *member) int { return cmp.Compare(revisionOf(a.ReplicaSet), revisionOf(b.ReplicaSet)) })
	excess := len(alive) - int(ptr.Deref(r.d.Spec.RevisionHistoryLimit, math.MaxInt32))
	var expired []*appsv1.ReplicaSet
	for _, set := range alive[:max(excess, 0)] {
		if set.drained() {
			expired = append(expired, set.stored)
		}
	}
	return expired
}

// all returns the old sets and then the current one.
func (r *rollout) all() []*member {
	if r.current == nil {
		return r.old
	}
	return append(slices.Clip(r.old), r.current)
}

func (r *rollout) replicas() int32 { return ptr.Deref(r.d.Spec.Replicas, 1) }

func (r *rollout) rolling() bool { return r.d.Spec.Strategy.RollingUpdate != nil }

func (r *rollout) maxSurge() int32 {
	if !r.rolling() {
		return 0
	}
	surge := controller.Portion(r.d.Spec.Strategy.RollingUpdate.MaxSurge, int(r.replicas()), true)
	return int32(min(surge, math.MaxInt32-int(r.replicas())))
}

func (r *rollout) maxUnavailable() int32 {
	if !r.rolling() {
		return 0
	}
	unavailable := controller.Portion(r.d.Spec.Strategy.RollingUpdate.MaxUnavailable, int(r.replicas()), false)
	if unavailable == 0 && r.maxSurge() == 0 {
		unavailable = 1 // rounding must not make progress impossible
	}
	return int32(min(unavailable, int(r.replicas())))
}
