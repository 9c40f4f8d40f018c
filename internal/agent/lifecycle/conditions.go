package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// conditions keeps those that others own, and puts the node's after them.
func (r reporter) conditions(phase corev1.PodPhase) []corev1.PodCondition {
	containersReady := r.containersReady(phase)
	own := []corev1.PodCondition{
		condition(corev1.PodReadyToStartContainers, r.sandbox.Ready, "", ""),
		r.initialized(phase),
		r.podReady(containersReady),
		containersReady,
		condition(corev1.PodScheduled, true, "", ""),
	}
	for i := range own {
		own[i].LastTransitionTime, own[i].ObservedGeneration = stamp(r.now), r.generation()
	}
	var others []corev1.PodCondition
	for _, old := range r.pod.Status.Conditions {
		i := slices.IndexFunc(own, func(c corev1.PodCondition) bool { return c.Type == old.Type })
		if i < 0 {
			others = append(others, old)
		} else if own[i].Status == old.Status {
			own[i].LastTransitionTime = old.LastTransitionTime
		}
	}
	return append(others, own...)
}

func condition(kind corev1.PodConditionType, holds bool, reason, message string) corev1.PodCondition {
	status := corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	return corev1.PodCondition{Type: kind, Status: status, Reason: reason, Message: message}
}

// uninitialized names the init containers that still hold the pod up. Once a main container has run there are none.
func (r reporter) uninitialized() []string {
	var names []string
	for _, m := range r.members {
		switch c := r.container(m.Name); {
		case m.Role == Init && !c.ready(m), m.Role == Sidecar && !c.started(m):
			names = append(names, m.Name)
		case m.Role == Main && c.current != nil:
			return nil
		}
	}
	return names
}

func (r reporter) initialized(phase corev1.PodPhase) corev1.PodCondition {
	if phase == corev1.PodSucceeded {
		return condition(corev1.PodInitialized, true, "PodCompleted", "")
	}
	if names := r.uninitialized(); len(names) > 0 {
		return condition(corev1.PodInitialized, false, "ContainersNotInitialized", fmt.Sprintf("containers with incomplete status: %v", names))
	}
	return condition(corev1.PodInitialized, true, "", "")
}

func (r reporter) containersReady(phase corev1.PodPhase) corev1.PodCondition {
	var unready []string
	for _, m := range r.members {
		if (m.Role == Main || m.Role == Sidecar) && !r.container(m.Name).ready(m) {
			unready = append(unready, m.Name)
		}
	}
	switch {
	case phase == corev1.PodSucceeded:
		return condition(corev1.ContainersReady, false, "PodCompleted", "")
	case phase == corev1.PodFailed:
		return condition(corev1.ContainersReady, false, "PodFailed", "")
	case len(unready) > 0:
		return condition(corev1.ContainersReady, false, "ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready))
	}
	return condition(corev1.ContainersReady, true, "", "")
}

func (r reporter) podReady(containersReady corev1.PodCondition) corev1.PodCondition {
	if containersReady.Status != corev1.ConditionTrue {
		return condition(corev1.PodReady, false, containersReady.Reason, containersReady.Message)
	}
	var closed []string
	conditions := r.pod.Status.Conditions
	for _, gate := range r.pod.Spec.ReadinessGates {
		i := slices.IndexFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == gate.ConditionType })
		if i < 0 {
			closed = append(closed, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
		} else if status := conditions[i].Status; status != corev1.ConditionTrue {
			closed = append(closed, fmt.Sprintf("the status of pod readiness gate %q is not \"True\", but %v", gate.ConditionType, status))
		}
	}
	if len(closed) > 0 {
		return condition(corev1.PodReady, false, "ReadinessGatesNotReady", strings.Join(closed, ", "))
	}
	return condition(corev1.PodReady, true, "", "")
}
