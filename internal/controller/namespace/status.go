package namespace

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// statusOf says what keeps a deleted namespace from going.
func statusOf(ns *corev1.Namespace, remaining []item, failure error, now metav1.Time) corev1.NamespaceStatus {
	status := corev1.NamespaceStatus{Phase: corev1.NamespaceTerminating, Conditions: slices.Clone(ns.Status.Conditions)}
	resources, finalizers, undeleted := map[string]int{}, map[string]int{}, sets.New[client.Resource]()
	for _, obj := range remaining {
		resources[obj.resource.Resource+"."+obj.resource.Group]++
		for _, finalizer := range obj.GetFinalizers() {
			finalizers[finalizer]++
		}
		if obj.GetDeletionTimestamp() == nil {
			undeleted.Insert(obj.resource)
		}
	}
	set := func(conditionType corev1.NamespaceConditionType, value corev1.ConditionStatus, reason, message string) {
		setCondition(&status, corev1.NamespaceCondition{Type: conditionType, Status: value, Reason: reason, Message: message, LastTransitionTime: now})
	}
	set(corev1.NamespaceDeletionDiscoveryFailure, corev1.ConditionFalse, "ResourcesDiscovered", "All resources successfully discovered")
	set(corev1.NamespaceDeletionGVParsingFailure, corev1.ConditionFalse, "ParsedGroupVersions", "All legacy kube types successfully parsed")
	if failure == nil {
		set(corev1.NamespaceDeletionContentFailure, corev1.ConditionFalse, "ContentDeleted", "All content successfully deleted, may be waiting on finalization")
	} else {
		set(corev1.NamespaceDeletionContentFailure, corev1.ConditionTrue, "ContentDeletionFailed",
			fmt.Sprintf("Failed to delete all resource types, %d remaining: %v", len(undeleted), failure))
	}
	if len(resources) == 0 {
		set(corev1.NamespaceContentRemaining, corev1.ConditionFalse, "ContentRemoved", "All content successfully removed")
	} else {
		set(corev1.NamespaceContentRemaining, corev1.ConditionTrue, "SomeResourcesRemain",
			"Some resources are remaining: "+listCounts(resources, "has"))
	}
	if len(finalizers) == 0 {
		set(corev1.NamespaceFinalizersRemaining, corev1.ConditionFalse, "ContentHasNoFinalizers", "All content-preserving finalizers finished")
	} else {
		set(corev1.NamespaceFinalizersRemaining, corev1.ConditionTrue, "SomeFinalizersRemain",
			"Some content in the namespace has finalizers remaining: "+listCounts(finalizers, "in"))
	}
	return status
}

func listCounts(counts map[string]int, link string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %s %d resource instances", name, link, counts[name]))
	}
	return strings.Join(parts, ", ")
}

func setCondition(status *corev1.NamespaceStatus, condition corev1.NamespaceCondition) {
	i := slices.IndexFunc(status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if status.Conditions[i].Status == condition.Status {
		condition.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = condition
}
