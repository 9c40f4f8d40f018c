package controllers

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// limits bound a rollout.
type limits struct{ wanted, most, leastAvailable int32 }

// standing is what a rollout knows of one set.
type standing struct {
	asked     int32
	present   int32 // with those that are being deleted
	available int32
}

func limitsOf(d *clusterv1.MachineDeployment) limits {
	wanted, rolling := valueOf(d.Spec.Replicas), d.Spec.Rollout.Strategy.RollingUpdate
	surge, unavailable := share(rolling.MaxSurge, wanted, true), share(rolling.MaxUnavailable, wanted, false)
	if surge+unavailable == 0 && rolling.MaxUnavailable != nil { // a percentage that rounds to nothing would never let it begin
		unavailable = 1
	}
	return limits{wanted: wanted, most: wanted + surge, leastAvailable: max(0, wanted-unavailable)}
}

// roll returns how many machines each set is to have next. The current set comes last.
func roll(l limits, sets []standing) []int32 {
	next := make([]int32, len(sets))
	room, spare := l.most, -l.leastAvailable
	for i, s := range sets {
		room -= max(s.asked, s.present)
		if i == len(sets)-1 {
			s.asked = min(s.asked, l.wanted)
		}
		spare += min(s.asked, s.available)
	}
	for i, s := range sets[:len(sets)-1] {
		working := min(s.asked, s.available)
		giveUp := min(working, max(0, spare))
		next[i], spare = working-giveUp, spare-giveUp
	}
	current := sets[len(sets)-1]
	next[len(sets)-1] = min(l.wanted, current.asked+max(0, room))
	return next
}

// keep is roll for when no machine may be replaced: old sets only lose those that go, or that are too many.
func keep(wanted int32, sets []standing) []int32 {
	next := make([]int32, len(sets))
	for i, s := range sets[:len(sets)-1] {
		next[i] = min(s.asked, s.present, max(0, wanted-sets[len(sets)-1].present))
		wanted -= next[i]
	}
	next[len(sets)-1] = wanted
	return next
}

func (p *pass) scaleSets(d *clusterv1.MachineDeployment, current *clusterv1.MachineSet, old []*clusterv1.MachineSet) {
	sets := append(old[:len(old):len(old)], current)
	rolling := d.Spec.Rollout.Strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType && !valueOf(d.Spec.Paused)
	var standings []standing
	for _, set := range sets {
		machines := ownedBy(set, p.machines)
		if !rolling {
			machines = living(machines)
		}
		standings = append(standings, standing{valueOf(set.Spec.Replicas), size(machines), size(having(clusterv1.AvailableCondition, living(machines)))})
	}
	next := keep(valueOf(d.Spec.Replicas), standings)
	if rolling {
		next = roll(limitsOf(d), standings)
	}
	for i, set := range sets {
		set.Spec.Replicas = &next[i]
		// The set's machines must not be made or removed on the strength of a number that is then lost.
		p.errs = append(p.errs, p.saveSpec(set))
	}
}
