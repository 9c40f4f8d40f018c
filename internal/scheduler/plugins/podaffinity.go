package plugins

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

var (
	noCompanion     = scheduling.RejectUnresolvable("node(s) didn't match pod affinity rules")
	shunsNeighbour  = scheduling.Reject("node(s) didn't match pod anti-affinity rules")
	shunnedByOthers = scheduling.Reject("node(s) didn't satisfy existing pods anti-affinity rules")
)

// podAffinity draws pods to, and keeps them from, the domains of other pods. Terms work in both directions: those of
// placed pods bear on the new one too.
type podAffinity struct {
	Env
	requiredWeight     int64 // what a placed pod's required affinity adds to the score
	ownPreferencesOnly bool  // pods with no preferred terms are not scored
}

func (env Env) newPodAffinity(args configv1.InterPodAffinityArgs) (scheduling.Plugin, error) {
	weight := int64(ptr.Deref(args.HardPodAffinityWeight, 1))
	if weight < 0 || weight > 100 {
		return nil, fmt.Errorf("hardPodAffinityWeight is %d: it must be from 0 to 100", weight)
	}
	return podAffinity{Env: env, requiredWeight: weight, ownPreferencesOnly: args.IgnorePreferredTermsOfExistingPods}, nil
}

// tally holds a sum for each domain of each topology key.
type tally map[string]map[string]int64

func (t tally) add(counts view.Counts, topologyKey string, factor int64) {
	if t[topologyKey] == nil {
		t[topologyKey] = map[string]int64{}
	}
	counts.AddByDomain(t[topologyKey], topologyKey, factor)
}

func (t tally) at(node *scheduling.Node) (sum int64) {
	for key, domains := range t {
		if domain, ok := node.Labels[key]; ok {
			sum += domains[domain]
		}
	}
	return sum
}

func (p podAffinity) namespaceLabels(ctx context.Context, name string) labels.Set {
	namespace, err := client.Namespaces.On(p.Client).Get(ctx, "", name)
	if err != nil {
		return nil
	}
	return namespace.Labels
}

// query selects the pods that match all of the terms.
func (p podAffinity) query(ctx context.Context, terms ...view.Term) (view.Query, error) {
	query := view.Query{AllNamespaces: true, Selector: labels.Everything()}
	for _, term := range terms {
		query.Selector = both(query.Selector, term.Selector)
		if term.NamespaceSelector.Empty() {
			continue
		}
		names := slices.Clone(term.Namespaces)
		if _, selects := term.NamespaceSelector.Requirements(); selects {
			namespaces, err := client.Namespaces.On(p.Client).List(ctx, "")
			if err != nil {
				return query, err
			}
			for _, namespace := range namespaces {
				if term.NamespaceSelector.Matches(labels.Set(namespace.Labels)) {
					names = append(names, namespace.Name)
				}
			}
		}
		if !query.AllNamespaces {
			names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(query.Namespaces, name) })
		}
		query.AllNamespaces, query.Namespaces = false, names
	}
	return query, nil
}

func (p podAffinity) Filter(ctx context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	var attractions []view.Term
	shunned, shunning := tally{}, tally{}
	for _, term := range view.TermsOf(pod.Pod) {
		switch {
		case term.Required && term.Anti:
			query, err := p.query(ctx, term)
			if err != nil {
				return nil, err
			}
			shunned.add(p.View.Count(query), term.TopologyKey, 1)
		case term.Required:
			attractions = append(attractions, term)
		}
	}
	namespaceLabels := p.namespaceLabels(ctx, pod.Namespace)
	for term := range p.View.HeldTerms() {
		if term.Required && term.Anti && term.Matches(pod.Pod, namespaceLabels) {
			shunning.add(term.Holders, term.TopologyKey, 1)
		}
	}
	if len(attractions)+len(shunned)+len(shunning) == 0 {
		return nil, nil
	}
	accompanied, err := p.companionTest(ctx, pod, attractions)
	return func(node *scheduling.Node) *scheduling.Rejection {
		switch {
		case !accompanied(node):
			return noCompanion
		case shunned.at(node) > 0:
			return shunsNeighbour
		case shunning.at(node) > 0:
			return shunnedByOthers
		}
		return nil
	}, err
}

// companionTest passes the nodes that, for each term, share a domain with a pod that matches all the terms.
func (p podAffinity) companionTest(ctx context.Context, pod *scheduling.Pod, terms []view.Term) (func(*scheduling.Node) bool, error) {
	query, err := p.query(ctx, terms...)
	if err != nil {
		return nil, err
	}
	// The first pod of a group that attracts itself has nobody to join, and may start anywhere.
	companions, founder := tally{}, query.Matches(pod.Pod)
	for _, term := range terms {
		companions.add(p.View.Count(query), term.TopologyKey, 1)
		founder = founder && len(companions[term.TopologyKey]) == 0
	}
	return func(node *scheduling.Node) bool {
		for key, domains := range companions {
			if domain, ok := node.Labels[key]; !ok || domains[domain] == 0 && !founder {
				return false
			}
		}
		return true
	}, nil
}

// pull is what one pod that a term concerns adds to the score of its domain.
func (p podAffinity) pull(term *view.Term) int64 {
	switch {
	case term.Anti:
		return -term.Weight
	case term.Required:
		return p.requiredWeight
	}
	return term.Weight
}

func (p podAffinity) Score(ctx context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	pulls := tally{}
	for _, term := range view.TermsOf(pod.Pod) {
		if !term.Required {
			query, err := p.query(ctx, term)
			if err != nil {
				return err
			}
			pulls.add(p.View.Count(query), term.TopologyKey, p.pull(&term))
		}
	}
	if p.ownPreferencesOnly && len(pulls) == 0 {
		return nil
	}
	namespaceLabels := p.namespaceLabels(ctx, pod.Namespace)
	for term := range p.View.HeldTerms() {
		if pull := p.pull(&term.Term); pull != 0 && term.Matches(pod.Pod, namespaceLabels) {
			pulls.add(term.Holders, term.TopologyKey, pull)
		}
	}
	for i, node := range nodes {
		scores[i] = pulls.at(node)
	}
	lowest := slices.Min(scores)
	for i := range scores {
		scores[i] -= lowest
	}
	scaleToBest(scores)
	return nil
}

func (p podAffinity) Hint(ctx context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	if old, node, ok := scheduling.Changed[*corev1.Node](change); ok {
		return old == nil || node == nil || !maps.Equal(old.Labels, node.Labels)
	}
	old, current, ok := scheduling.Changed[*corev1.Pod](change)
	if !ok {
		_, _, relabelled := scheduling.Changed[*corev1.Namespace](change)
		return relabelled
	}
	selects := func(term view.Term, other *corev1.Pod) bool {
		return other != nil && term.Required && term.Matches(other, p.namespaceLabels(ctx, other.Namespace))
	}
	for _, term := range view.TermsOf(pod.Pod) {
		// The loss of the last companion helps too: it makes the pod a founder.
		if before, after := selects(term, old), selects(term, current); before != after && (before || !term.Anti) {
			return true
		}
	}
	return current == nil && slices.ContainsFunc(view.TermsOf(old), func(term view.Term) bool { return term.Anti && selects(term, pod.Pod) })
}
