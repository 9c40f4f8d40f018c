package podspec

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

// podTerms are the terms of a pod affinity or of an anti-affinity.
type podTerms struct {
	field     string
	required  []corev1.PodAffinityTerm
	preferred []corev1.WeightedPodAffinityTerm
}

func podTermsOf(affinity *corev1.Affinity) []podTerms {
	if affinity == nil {
		return nil
	}
	var all []podTerms
	if a := affinity.PodAffinity; a != nil {
		all = append(all, podTerms{"podAffinity", a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution})
	}
	if a := affinity.PodAntiAffinity; a != nil {
		all = append(all, podTerms{"podAntiAffinity", a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution})
	}
	return all
}

// affinityTerms yields every pod affinity and anti-affinity term with its path, given the path of the affinity.
func affinityTerms(affinity *corev1.Affinity, path *field.Path) iter.Seq2[*field.Path, *corev1.PodAffinityTerm] {
	return func(yield func(*field.Path, *corev1.PodAffinityTerm) bool) {
		for _, terms := range podTermsOf(affinity) {
			for i := range terms.required {
				if !yield(path.Child(terms.field, requiredTerms).Index(i), &terms.required[i]) {
					return
				}
			}
			for i := range terms.preferred {
				if !yield(path.Child(terms.field, preferredTerms).Index(i).Child("podAffinityTerm"), &terms.preferred[i].PodAffinityTerm) {
					return
				}
			}
		}
	}
}

// ResolveLabelKeys adds the pod's own values for matchLabelKeys and mismatchLabelKeys to its affinity's selectors.
func ResolveLabelKeys(r *kinds.Request, pod *corev1.Pod) {
	require := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, found := pod.Labels[key]; found && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for _, term := range affinityTerms(pod.Spec.Affinity, nil) {
		require(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		require(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	if r.Enabled("MatchLabelKeysInPodTopologySpreadSelectorMerge") {
		for _, constraint := range pod.Spec.TopologySpreadConstraints {
			require(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
		}
	}
}

// SamePodAffinity reports whether two affinities, which may be nil, differ at most in their node affinity.
func SamePodAffinity(one, other *corev1.Affinity) bool {
	a, b := ptr.Deref(one, corev1.Affinity{}), ptr.Deref(other, corev1.Affinity{})
	a.NodeAffinity = b.NodeAffinity
	return apiequality.Semantic.DeepEqual(a, b)
}
