package pinning

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/cpuset"
)

// pick chooses among free CPUs, of which there must be enough. It stays within one NUMA node if it can, takes whole
// cores while they fit, and for the rest fills cores that are already split.
func (t Topology) pick(free cpuset.CPUSet, count int) cpuset.CPUSet {
	room := map[int]int{}
	for _, id := range free.List() {
		room[t.CPUs[id].Node]++
	}
	// The tightest node that fits comes first. If none does, the roomiest.
	nodeRank := func(id int) int {
		if spare := room[t.CPUs[id].Node] - count; spare < 0 {
			return len(t.CPUs) - spare
		}
		return room[t.CPUs[id].Node] - count
	}
	const wholeCore, splitCore, coreToSplit = 0, 1, 2
	picked := cpuset.New()
	for picked.Size() < count {
		coreRank := map[int]int{}
		for _, id := range free.List() {
			if core := t.coreOf(id); !core.IsSubsetOf(free) {
				coreRank[id] = splitCore
			} else if core.Size() > count-picked.Size() {
				coreRank[id] = coreToSplit
			}
		}
		best := slices.MinFunc(free.List(), func(a, b int) int {
			return cmp.Or(nodeRank(a)-nodeRank(b), t.CPUs[a].Node-t.CPUs[b].Node, coreRank[a]-coreRank[b])
		})
		taken := cpuset.New(best)
		if coreRank[best] == wholeCore {
			taken = t.coreOf(best)
		}
		picked, free = picked.Union(taken), free.Difference(taken)
	}
	return picked
}

// chooseCPUs first uses those that the pod's init containers will have finished with.
func (p Policy) chooseCPUs(count int, free, reusable cpuset.CPUSet) (cpuset.CPUSet, error) {
	if p.fullCores {
		threads := p.topology.coreOf(p.topology.all().List()[0]).Size()
		if count%threads != 0 {
			return free, misaligned("requested %d cpus not multiple cpus per core = %d", count, threads)
		}
		for _, id := range free.List() {
			if core := p.topology.coreOf(id); core.Size() != threads || !core.IsSubsetOf(free) {
				free = free.Difference(core)
			}
		}
		if available := free.Size() + reusable.Size(); available < count {
			return free, misaligned("not enough free physical CPUs: available physical CPUs = %d, requested CPUs = %d, CPUs per core = %d", available, count, threads)
		}
	}
	if available := free.Size() + reusable.Size(); available < count {
		return free, fmt.Errorf("not enough cpus available to satisfy request: requested=%d, available=%d", count, available)
	}
	reused := p.topology.pick(reusable, min(count, reusable.Size()))
	return reused.Union(p.topology.pick(free, count-reused.Size())), nil
}

// An AlignmentError means that a container cannot have whole cores.
type AlignmentError struct{ detail string }

func (e AlignmentError) Error() string { return "SMT Alignment Error: " + e.detail }

func misaligned(format string, args ...any) error {
	return AlignmentError{fmt.Sprintf(format, args...)}
}
