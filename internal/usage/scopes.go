package usage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// InScope reports whether an object is in all of a quota's scopes. Only pods and volume claims are in any.
func InScope(quota *corev1.ResourceQuota, obj client.Object) bool {
	misses := func(term corev1.ScopedResourceSelectorRequirement) bool {
		switch obj := obj.(type) {
		case *corev1.Pod:
			return !meets(obj, term)
		case *corev1.PersistentVolumeClaim:
			return !claimMeets(obj, term)
		}
		return true
	}
	for _, scope := range quota.Spec.Scopes {
		if misses(corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	selector := quota.Spec.ScopeSelector
	return selector == nil || !slices.ContainsFunc(selector.MatchExpressions, misses)
}

// claimMeets counts a claim under the attributes class that it asks for, the one it has, and the one it is moving to.
func claimMeets(claim *corev1.PersistentVolumeClaim, term corev1.ScopedResourceSelectorRequirement) bool {
	classes := slices.DeleteFunc([]string{
		ptr.Deref(claim.Spec.VolumeAttributesClassName, ""), ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	}, func(class string) bool { return class == "" })
	if len(classes) == 0 {
		classes = []string{""}
	}
	return term.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass &&
		slices.ContainsFunc(classes, func(class string) bool { return selectsClass(term, class) })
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
