package usage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// InScope reports whether an object is in all of a quota's scopes. Only pods are in any.
func InScope(quota *corev1.ResourceQuota, obj client.Object) bool {
	pod, isPod := obj.(*corev1.Pod)
	for _, scope := range quota.Spec.Scopes {
		if !isPod || !meets(pod, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	selector := quota.Spec.ScopeSelector
	return selector == nil || !slices.ContainsFunc(selector.MatchExpressions, func(term corev1.ScopedResourceSelectorRequirement) bool {
		return !isPod || !meets(pod, term)
	})
}

func meets(pod *corev1.Pod, term corev1.ScopedResourceSelectorRequirement) bool {
	switch term.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return pod.Status.QOSClass == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return pod.Status.QOSClass != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return looksAcrossNamespaces(pod.Spec.Affinity)
	case corev1.ResourceQuotaScopePriorityClass:
		return selectsClass(term, pod.Spec.PriorityClassName)
	default:
		return false
	}
}

func selectsClass(term corev1.ScopedResourceSelectorRequirement, class string) bool {
	listed := class != "" && slices.Contains(term.Values, class)
	switch term.Operator {
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return !listed
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return class != ""
	}
}

func looksAcrossNamespaces(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	crosses := func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	return slices.ContainsFunc([]*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)}, func(rules *corev1.PodAffinity) bool {
		return rules != nil && (slices.ContainsFunc(rules.RequiredDuringSchedulingIgnoredDuringExecution, crosses) ||
			slices.ContainsFunc(rules.PreferredDuringSchedulingIgnoredDuringExecution, func(w corev1.WeightedPodAffinityTerm) bool { return crosses(w.PodAffinityTerm) }))
	})
}
