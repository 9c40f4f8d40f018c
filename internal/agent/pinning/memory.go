package pinning

import (
	"errors"
	"maps"
	"slices"
)

// shares has an amount of memory for each of some NUMA nodes.
type shares map[int]int64

func (s shares) nodes() []int { return slices.Sorted(maps.Keys(s)) }

func (s shares) plus(other shares) shares {
	sum := shares{}
	maps.Copy(sum, s)
	for node, bytes := range other {
		sum[node] += bytes
	}
	return sum
}

// chooseMemory finds the fewest NUMA nodes that together have room. The kernel may put a container's pages on any of
// its nodes, so two containers must have the same nodes or none in common. groups has those that are in use.
func (p Policy) chooseMemory(bytes int64, used shares, groups [][]int) (shares, error) {
	for _, nodes := range subsets(p.memory.nodes()) {
		straddles := func(group []int) bool {
			return !slices.Equal(group, nodes) && slices.ContainsFunc(group, func(node int) bool { return slices.Contains(nodes, node) })
		}
		taken, missing := shares{}, bytes
		for _, node := range nodes {
			taken[node] = max(min(missing, p.memory[node]-used[node]), 0)
			missing -= taken[node]
		}
		if missing == 0 && !slices.ContainsFunc(groups, straddles) {
			return taken, nil
		}
	}
	return nil, errors.New("[memorymanager] failed to get the default NUMA affinity, no NUMA nodes with enough memory is available")
}

// subsets lists those that are not empty, the smallest first.
func subsets(items []int) [][]int {
	all := [][]int{nil}
	for _, item := range items {
		for _, without := range all {
			all = append(all, append(slices.Clone(without), item))
		}
	}
	slices.SortStableFunc(all, func(a, b []int) int { return len(a) - len(b) })
	return all[1:]
}
