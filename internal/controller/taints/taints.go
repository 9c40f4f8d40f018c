// Package taints matches the taints of nodes against the tolerations of pods.
package taints

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// Toleration returns the first toleration that matches a taint, or nil.
func Toleration(tolerations []corev1.Toleration, taint *corev1.Taint) *corev1.Toleration {
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(klog.Logger{}, taint, false) {
			return &tolerations[i]
		}
	}
	return nil
}

// Tolerated reports whether all of a node's taints that have this effect are tolerated.
func Tolerated(tolerations []corev1.Toleration, node *corev1.Node, effect corev1.TaintEffect) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == effect && Toleration(tolerations, &taint) == nil
	})
}

// Changed reports whether a node came, went or has other taints.
func Changed(old, current *corev1.Node) bool {
	return old == nil || current == nil || !slices.EqualFunc(old.Spec.Taints, current.Spec.Taints, func(a, b corev1.Taint) bool {
		return a.Key == b.Key && a.Value == b.Value && a.Effect == b.Effect
	})
}
