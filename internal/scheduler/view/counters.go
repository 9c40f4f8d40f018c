package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// maxCounters bounds memory. Beyond it, the half that has gone unused longest is dropped.
const maxCounters = 2048

// Query selects pods.
type Query struct {
	AllNamespaces   bool
	Namespaces      []string
	Selector        labels.Selector
	SkipTerminating bool
}

// Matches reports whether the query selects a pod.
func (q Query) Matches(pod *corev1.Pod) bool {
	return (q.AllNamespaces || slices.Contains(q.Namespaces, pod.Namespace)) &&
		(!q.SkipTerminating || pod.DeletionTimestamp == nil) && q.Selector.Matches(labels.Set(pod.Labels))
}

// Counts gives a number of pods for each node that has any. It may include nodes that are gone.
type Counts map[*scheduling.Node]int

// AddByDomain adds factor times each node's count to the sum for that node's value of a label.
func (c Counts) AddByDomain(sums map[string]int64, topologyKey string, factor int64) {
	for node, count := range c {
		if node.Node == nil {
			continue
		}
		if domain, ok := node.Labels[topologyKey]; ok {
			sums[domain] += factor * int64(count)
		}
	}
}

type label struct{ key, value string }

type counter struct {
	key     string
	query   Query
	anchor  label // one that every selected pod has, or the zero label
	counts  Counts
	domains []*domainCounter
	lastUse uint64
}

type counters struct {
	byQuery map[string]*counter
	byLabel map[label][]*counter
	uses    uint64
	divided []*counter // those that have domain counters
}

// Count returns how many pods on each node a query selects. Only the first call with a query looks at all pods:
// from then on its answer is kept up to date.
func (v *View) Count(query Query) Counts { return v.counter(query).counts }

func (v *View) counter(query Query) *counter {
	requirements, selectable := query.Selector.Requirements()
	key := fmt.Sprint(selectable, query.AllNamespaces, query.SkipTerminating, query.Namespaces, query.Selector.String())
	c := v.counters.byQuery[key]
	if c == nil {
		c = &counter{key: key, query: query, anchor: anchorOf(query.Selector, requirements), counts: Counts{}}
		for _, p := range v.pods {
			c.account(p, +1)
		}
		v.counters.trim()
		v.counters.insert(c)
	}
	v.counters.uses++
	c.lastUse = v.counters.uses
	return c
}

func anchorOf(selector labels.Selector, requirements labels.Requirements) label {
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			return label{requirement.Key(), value}
		}
	}
	return label{}
}

func (c *counter) account(p *placement, sign int) {
	if c.query.Matches(p.pod.Pod) {
		adjust(c.counts, p.node, sign)
		for _, d := range c.domains {
			d.account(p.node, sign)
		}
	}
}

func (cs *counters) insert(c *counter) {
	cs.byQuery[c.key] = c
	cs.byLabel[c.anchor] = append(cs.byLabel[c.anchor], c)
}

func (cs *counters) trim() {
	if len(cs.byQuery) < maxCounters {
		return
	}
	newestFirst := slices.SortedFunc(maps.Values(cs.byQuery), func(a, b *counter) int { return cmp.Compare(b.lastUse, a.lastUse) })
	clear(cs.byQuery)
	clear(cs.byLabel)
	for _, c := range newestFirst[:maxCounters/2] {
		cs.insert(c)
	}
}

func (cs *counters) account(p *placement, sign int) {
	for _, c := range cs.byLabel[label{}] {
		c.account(p, sign)
	}
	for key, value := range p.pod.Labels {
		for _, c := range cs.byLabel[label{key, value}] {
			c.account(p, sign)
		}
	}
}
