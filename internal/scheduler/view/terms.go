package view

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Term is one pod affinity or anti-affinity term.
type Term struct {
	Required          bool
	Anti              bool
	Weight            int64 // of a term that is not required
	TopologyKey       string
	Selector          labels.Selector
	Namespaces        []string
	NamespaceSelector labels.Selector // selects further namespaces
}

// Matches reports whether the term selects a pod, given the labels of that pod's namespace.
func (t *Term) Matches(pod *corev1.Pod, namespaceLabels labels.Set) bool {
	return t.Selector.Matches(labels.Set(pod.Labels)) &&
		(slices.Contains(t.Namespaces, pod.Namespace) || t.NamespaceSelector.Matches(namespaceLabels))
}

// TermsOf lists a pod's terms.
func TermsOf(pod *corev1.Pod) (terms []Term) {
	add := func(anti bool, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for _, spec := range required {
			terms = append(terms, newTerm(pod, spec, Term{Anti: anti, Required: true}))
		}
		for _, spec := range preferred {
			terms = append(terms, newTerm(pod, spec.PodAffinityTerm, Term{Anti: anti, Weight: int64(spec.Weight)}))
		}
	}
	if pod.Spec.Affinity == nil {
		return nil
	}
	if a := pod.Spec.Affinity.PodAffinity; a != nil {
		add(false, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
		add(true, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

func newTerm(pod *corev1.Pod, spec corev1.PodAffinityTerm, term Term) Term {
	term.TopologyKey, term.Namespaces = spec.TopologyKey, spec.Namespaces
	term.Selector, term.NamespaceSelector = Selector(spec.LabelSelector), Selector(spec.NamespaceSelector)
	if len(spec.Namespaces) == 0 && spec.NamespaceSelector == nil {
		term.Namespaces = []string{pod.Namespace}
	}
	return term
}

// Selector converts a label selector. One that is nil selects nothing, and so does one that validation would refuse.
func Selector(spec *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// HeldTerm is a term of placed pods. The pods of one template share it.
type HeldTerm struct {
	Term
	Holders Counts
	key     string
}

// HeldTerms gives the distinct terms of all placed pods.
func (v *View) HeldTerms() iter.Seq[*HeldTerm] { return maps.Values(v.terms) }

func (v *View) holdTerms(pod *corev1.Pod) (held []*HeldTerm) {
	for _, term := range TermsOf(pod) {
		// A selector of nothing prints as one of everything does, so Empty tells them apart.
		key := fmt.Sprintf("%t %t %d %q %q %q %t %q %t", term.Required, term.Anti, term.Weight, term.TopologyKey, term.Namespaces,
			term.Selector, term.Selector.Empty(), term.NamespaceSelector, term.NamespaceSelector.Empty())
		if v.terms[key] == nil {
			v.terms[key] = &HeldTerm{Term: term, Holders: Counts{}, key: key}
		}
		held = append(held, v.terms[key])
	}
	return held
}
