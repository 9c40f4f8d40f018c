package plugins

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

var (
	tooSkewed       = scheduling.Reject("node(s) didn't match pod topology spread constraints")
	outsideTopology = scheduling.RejectUnresolvable("node(s) didn't match pod topology spread constraints (missing required label)")
)

// topologySpread keeps the pods of a group evenly spread over zones, nodes or other domains.
type topologySpread struct {
	Env
	defaults       []corev1.TopologySpreadConstraint
	systemDefaults bool
}

// spread is one constraint, resolved for one pod.
type spread struct {
	key                          string
	maxSkew, minDomains          int
	group                        view.Query
	honorsAffinity, honorsTaints bool
}

func (s *spread) counts(v *view.View) view.Counts {
	if s.group.Selector.Empty() {
		return nil
	}
	return v.Count(s.group)
}

func hasAllKeys(node *scheduling.Node, spreads []spread) bool {
	for i := range spreads {
		if _, ok := node.Labels[spreads[i].key]; !ok {
			return false
		}
	}
	return true
}

// domainSizes counts the group's pods in each domain, empty ones too, over the nodes that the constraint takes in
// and that have the keys of all the needed constraints. The result must not be changed.
func (p *topologySpread) domainSizes(pod *scheduling.Pod, s *spread, needed []spread) map[string]int {
	group := s.group
	if group.Selector.Empty() {
		group.Selector = labels.Nothing()
	}
	// All that the choice of nodes depends on.
	var basis struct {
		Keys        []string
		Selector    map[string]string
		Affinity    *corev1.NodeSelector
		Tolerations *[]corev1.Toleration
	}
	for i := range needed {
		basis.Keys = append(basis.Keys, needed[i].key)
	}
	if s.honorsAffinity {
		basis.Selector, basis.Affinity = pod.Spec.NodeSelector, affinityOf(pod.Pod).RequiredDuringSchedulingIgnoredDuringExecution
	}
	if s.honorsTaints {
		basis.Tolerations = new(append([]corev1.Toleration{}, pod.Spec.Tolerations...))
	}
	name, _ := json.Marshal(basis) // plain data cannot fail
	wanted, spec, honors, needed := wantedBy(pod.Pod), pod.Pod, *s, slices.Clone(needed)
	return p.View.CountByDomain(group, s.key, string(name), func(node *scheduling.Node) bool {
		return hasAllKeys(node, needed) && (!honors.honorsAffinity || wanted(node.Node)) && (!honors.honorsTaints || barringTaint(spec, node.Node) == nil)
	})
}

func (p *topologySpread) Filter(ctx context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	spreads := p.spreads(ctx, pod.Pod, corev1.DoNotSchedule)
	if len(spreads) == 0 {
		return nil, nil
	}
	sizes, ceilings := make([]map[string]int, len(spreads)), make([]int, len(spreads))
	for i := range spreads {
		s := &spreads[i]
		sizes[i], ceilings[i] = p.domainSizes(pod, s, spreads), s.maxSkew
		if len(sizes[i]) >= s.minDomains {
			ceilings[i] += slices.Min(slices.Collect(maps.Values(sizes[i])))
		}
		if s.group.Matches(pod.Pod) {
			ceilings[i]--
		}
	}
	return func(node *scheduling.Node) *scheduling.Rejection {
		for i := range spreads {
			domain, ok := node.Labels[spreads[i].key]
			if !ok {
				return outsideTopology
			}
			if sizes[i][domain] > ceilings[i] {
				return tooSkewed
			}
		}
		return nil
	}, nil
}

func (p *topologySpread) Score(ctx context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	spreads := p.spreads(ctx, pod.Pod, corev1.ScheduleAnyway)
	if len(spreads) == 0 {
		return nil
	}
	// The system's defaults must still spread over nodes in a cluster that has no zones.
	needed := spreads
	if p.systemDefaults && len(pod.Spec.TopologySpreadConstraints) == 0 {
		needed = nil
	}
	rated := nodes
	if len(needed) > 0 {
		rated = slices.DeleteFunc(slices.Clone(nodes), func(node *scheduling.Node) bool { return !hasAllKeys(node, needed) })
	}
	if len(rated) == 0 {
		return nil
	}
	crowding := make([]float64, len(rated))
	for i := range spreads {
		p.addCrowding(crowding, rated, pod, &spreads[i], needed)
	}
	least, most := int64(math.Round(slices.Min(crowding))), int64(math.Round(slices.Max(crowding)))
	next := 0
	for i, node := range nodes {
		if next == len(rated) || rated[next] != node {
			continue
		}
		if scores[i] = scheduling.MaxScore; most > 0 {
			scores[i] = scheduling.MaxScore * (most + least - int64(math.Round(crowding[next]))) / most
		}
		next++
	}
	return nil
}

// addCrowding adds, for each node, how full its domain is. A pod weighs more where there are many domains to choose
// from, and a generous maxSkew dilutes the differences.
func (p *topologySpread) addCrowding(crowding []float64, nodes []*scheduling.Node, pod *scheduling.Pod, s *spread, needed []spread) {
	if !p.View.AnyNodeHas(s.key) {
		return
	}
	domainOf := func(node *scheduling.Node) (domain string, has bool) {
		domain, has = node.Labels[s.key]
		return domain, has
	}
	var size func(node *scheduling.Node, domain string) int
	domains := len(nodes)
	if s.key == corev1.LabelHostname {
		if p.View.AllNodesHave(s.key) {
			domainOf = func(*scheduling.Node) (string, bool) { return "", true }
		}
		counts := s.counts(p.View)
		size = func(node *scheduling.Node, _ string) int { return counts[node] }
	} else {
		sizes, distinct := p.domainSizes(pod, s, needed), map[string]bool{}
		for _, node := range nodes {
			if domain, _ := domainOf(node); !distinct[domain] {
				distinct[domain] = true
			}
		}
		size, domains = func(_ *scheduling.Node, domain string) int { return sizes[domain] }, len(distinct)
	}
	weight := math.Log(float64(domains + 2))
	for i, node := range nodes {
		if domain, ok := domainOf(node); ok {
			crowding[i] += float64(size(node, domain))*weight + float64(s.maxSkew-1)
		}
	}
}

// Hint takes any change of a node's labels or taints, and its removal too: each can move the smallest domain.
func (p *topologySpread) Hint(ctx context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	if old, node, ok := scheduling.Changed[*corev1.Node](change); ok {
		return old == nil || node == nil || !maps.Equal(old.Labels, node.Labels) || !view.SameTaints(old.Spec.Taints, node.Spec.Taints)
	}
	old, current, ok := scheduling.Changed[*corev1.Pod](change)
	return ok && slices.ContainsFunc(p.spreads(ctx, pod.Pod, corev1.DoNotSchedule), func(s spread) bool {
		return (old != nil && s.group.Matches(old)) != (current != nil && s.group.Matches(current))
	})
}
