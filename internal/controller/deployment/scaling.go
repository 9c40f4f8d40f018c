package deployment

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// resized reports whether the Deployment's size has changed since its sets were last scaled.
func (r *rollout) resized() bool {
	active := r.active()
	if len(active) > 1 && !r.rolling() {
		return false // recreating empties the old sets anyway
	}
	return slices.ContainsFunc(active, func(set *member) bool {
		desired, ok := set.number(desiredReplicasAnnotation)
		return ok && desired != r.replicas()
	})
}

// rescale follows a change of size without advancing the rollout.
func (r *rollout) rescale() {
	all, active := r.all(), r.active()
	switch {
	case len(all) == 0:
	case len(active) == 0:
		r.resize(all[len(all)-1], r.replicas())
	case len(active) == 1:
		r.resize(active[0], r.replicas())
	case r.saturated():
		for _, set := range r.old {
			r.shrink(set, set.size())
		}
	case r.rolling():
		r.scaleInProportion(active)
	}
}

func (r *rollout) active() []*member {
	return slices.DeleteFunc(slices.Clone(r.all()), func(set *member) bool { return set.size() == 0 })
}

// saturated reports whether the current set alone serves the whole Deployment.
func (r *rollout) saturated() bool {
	if r.current == nil {
		return false
	}
	desired, _ := r.current.number(desiredReplicasAnnotation)
	return desired == r.replicas() && r.current.size() == desired && r.current.available() == desired
}

// scaleInProportion spreads a change over the sets of an unfinished rollout, so that no template gains on another.
func (r *rollout) scaleInProportion(active []*member) {
	var allowed int32
	if r.replicas() > 0 {
		allowed = r.replicas() + r.maxSurge()
	}
	total := totalSize(active)
	left := allowed - total
	// The largest set goes first and takes what rounding leaves. Ties favour the newer set.
	if left > 0 {
		slices.Reverse(active)
	}
	slices.SortStableFunc(active, func(a, b *member) int { return cmp.Compare(b.size(), a.size()) })
	targets := make([]int32, len(active))
	for i, set := range active {
		allowedBefore, ok := set.number(maxReplicasAnnotation)
		if !ok || allowedBefore == 0 {
			allowedBefore = total
		}
		change := int32(math.Round(float64(set.size())*float64(allowed)/float64(allowedBefore))) - set.size()
		switch {
		case left > 0:
			change = min(change, left)
		case left < 0:
			change = max(change, left)
		default:
			change = 0
		}
		targets[i], left = set.size()+change, left-change
	}
	targets[0] = max(targets[0]+left, 0)
	for i, set := range active {
		r.resize(set, targets[i])
	}
}

// resize scales a set, and notes on it which size of the Deployment that was meant for.
func (r *rollout) resize(set *member, replicas int32) {
	set.Spec.Replicas = &replicas
	set.annotate(desiredReplicasAnnotation, strconv.Itoa(int(r.replicas())))
	set.annotate(maxReplicasAnnotation, strconv.Itoa(int(r.replicas()+r.maxSurge())))
}
