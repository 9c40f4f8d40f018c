package view

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// maxDomainCounters bounds memory, since each may have as many domains as there are nodes.
const maxDomainCounters = 64

// domainCounter adds up a counter over some nodes, by their value of a label.
type domainCounter struct {
	key, choice string
	chosen      func(*scheduling.Node) bool
	sizes       map[string]int
}

// CountByDomain returns how many pods a query selects for each value of a label among the chosen nodes, with zero
// where there is none. The test may look only at a node's name, labels and taints, and choice must tell it from any
// other. Only the first call since one of those changed looks at all nodes.
func (v *View) CountByDomain(query Query, key, choice string, chosen func(*scheduling.Node) bool) map[string]int {
	c := v.counter(query)
	for _, d := range c.domains {
		if d.key == key && d.choice == choice {
			return d.sizes
		}
	}
	d := &domainCounter{key: key, choice: choice, chosen: chosen, sizes: map[string]int{}}
	for _, node := range v.Nodes() {
		d.account(node, c.counts[node])
	}
	if len(v.counters.divided) == maxDomainCounters {
		v.forgetDomains()
	}
	c.domains, v.counters.divided = append(c.domains, d), append(v.counters.divided, c)
	return d.sizes
}

func (d *domainCounter) account(node *scheduling.Node, pods int) {
	if node.Node != nil && d.chosen(node) {
		d.sizes[node.Labels[d.key]] += pods
	}
}

func (v *View) forgetDomains() {
	for _, c := range v.counters.divided {
		c.domains = nil
	}
	v.counters.divided = nil
}

// relabel takes note of a node's change. Either version may be nil.
func (v *View) relabel(old, current *corev1.Node) {
	if old != nil && current != nil && maps.Equal(old.Labels, current.Labels) && SameTaints(old.Spec.Taints, current.Spec.Taints) {
		return
	}
	v.forgetDomains()
	for sign, node := range map[int]*corev1.Node{-1: old, +1: current} {
		if node != nil {
			v.present += sign
			if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule }) {
				v.discouraging += sign
			}
			for key := range node.Labels {
				adjust(v.labelKeys, key, sign)
			}
		}
	}
}

// SameTaints does not look at when they were added.
func SameTaints(a, b []corev1.Taint) bool {
	for i := 0; i < len(a) && len(a) == len(b); i++ {
		if a[i].Key != b[i].Key || a[i].Effect != b[i].Effect || a[i].Value != b[i].Value {
			return false
		}
	}
	return len(a) == len(b)
}

// AnyNodeDiscourages reports whether some node has a taint with the effect PreferNoSchedule.
func (v *View) AnyNodeDiscourages() bool { return v.discouraging > 0 }

// AnyNodeHas reports whether some node has a label.
func (v *View) AnyNodeHas(key string) bool { return v.labelKeys[key] > 0 }

// AllNodesHave reports whether every node has a label.
func (v *View) AllNodesHave(key string) bool { return v.labelKeys[key] == v.present }
