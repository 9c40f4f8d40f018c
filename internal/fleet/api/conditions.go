package api

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Conditioned is an object with conditions.
type Conditioned interface {
	metav1.Object
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
}

// SetCondition sets a condition, whose time of transition moves only with its status.
func SetCondition(obj Conditioned, now metav1.Time, name string, holds bool, reason, message string) {
	const longestMessage = 10000
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	conditions := obj.GetConditions()
	meta.SetStatusCondition(&conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, Message: message[:min(len(message), longestMessage)],
		ObservedGeneration: obj.GetGeneration(), LastTransitionTime: now,
	})
	obj.SetConditions(conditions)
}

// Condition returns the condition of this type, or the zero one.
func Condition(obj Conditioned, name string) metav1.Condition {
	if found := meta.FindStatusCondition(obj.GetConditions(), name); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Holds reports whether a condition is true.
func Holds(obj Conditioned, name string) bool {
	return Condition(obj, name).Status == metav1.ConditionTrue
}

// SharedStoreCondition, on an infrastructure cluster that has no shared store, says how to get one.
const SharedStoreCondition = "SharedStore"
