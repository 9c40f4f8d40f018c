package core

import (
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const podIsFixed = "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`," +
	"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations)," +
	"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"

func validatePod(r *kinds.Request, p, old *corev1.Pod) field.ErrorList {
	errs := podspec.ValidatePod(r, p, old)
	if old == nil || apiequality.Semantic.DeepEqual(&p.Spec, &old.Spec) {
		return errs
	}
	change := podChange{spec: &p.Spec, old: &old.Spec, path: field.NewPath("spec")}
	if !change.keepsContainers() {
		return append(errs, change.Errors...)
	}
	if change.keepsDeadline() {
		change.keepsTolerations()
		change.addsNoGates()
		change.keepsTheRest(r)
	}
	if resizesByUpdate(r) && podspec.QOSClass(&p.Spec) != old.Status.QOSClass {
		change.Invalid(field.NewPath("metadata"), p.Status.QOSClass, "Pod QoS is immutable")
	}
	return append(errs, change.Errors...)
}

// podChange checks an update of a pod's spec.
type podChange struct {
	kinds.Problems
	spec, old *corev1.PodSpec
	path      *field.Path
}

func (c *podChange) keepsContainers() bool {
	list := "containers"
	if len(c.spec.Containers) == len(c.old.Containers) {
		if list = "initContainers"; len(c.spec.InitContainers) == len(c.old.InitContainers) {
			return true
		}
	}
	c.Forbid(c.path.Child(list), "pod updates may not add or remove containers")
	return false
}

// keepsDeadline lets the deadline only come nearer. It reports whether the other checks should run.
func (c *podChange) keepsDeadline() bool {
	path, deadline, old := c.path.Child("activeDeadlineSeconds"), c.spec.ActiveDeadlineSeconds, c.old.ActiveDeadlineSeconds
	switch {
	case deadline == nil:
		if old != nil {
			c.Invalid(path, deadline, "must not update from a positive integer to nil value")
		}
	case *deadline < 0 || *deadline > math.MaxInt32:
		c.Invalid(path, *deadline, validation.InclusiveRangeError(0, math.MaxInt32))
		return false
	case old != nil && *deadline > *old:
		c.Invalid(path, *deadline, "must be less than or equal to previous value")
		return false
	}
	return true
}

func (c *podChange) keepsTolerations() {
	for _, old := range c.old.Tolerations {
		if !slices.ContainsFunc(c.spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&old) }) {
			c.Forbid(c.path.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds")
			return
		}
	}
}

func (c *podChange) addsNoGates() {
	last := map[corev1.PodSchedulingGate]int{}
	for i, gate := range c.spec.SchedulingGates {
		last[gate] = i
	}
	for i, gate := range c.spec.SchedulingGates {
		if last[gate] == i && !slices.Contains(c.old.SchedulingGates, gate) {
			c.Forbid(c.path.Child("schedulingGates").Index(i).Child("name"),
				fmt.Sprintf("only deletion is allowed, but found new scheduling gate '%s'", gate.Name))
		}
	}
}

// keepsTheRest undoes, on a copy, each change that is allowed, and refuses whatever is left.
func (c *podChange) keepsTheRest(r *kinds.Request) {
	rest := c.spec.DeepCopy()
	resized := false
	for i := range rest.Containers {
		rest.Containers[i].Image = c.old.Containers[i].Image
		if was := c.old.Containers[i].Resources; resizesByUpdate(r) && apiequality.Semantic.DeepEqual(fixedResources(rest.Containers[i].Resources), fixedResources(was)) {
			rest.Containers[i].Resources = was
		}
		resized = resized || !apiequality.Semantic.DeepEqual(rest.Containers[i].Resources, c.old.Containers[i].Resources)
		if resizesByUpdate(r) {
			rest.Containers[i].Resources.Claims = nil // so that version refuses every change to a pod with claims
		}
	}
	for i := range rest.InitContainers {
		rest.InitContainers[i].Image = c.old.InitContainers[i].Image
	}
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = c.old.ActiveDeadlineSeconds, c.old.Tolerations, c.old.SchedulingGates
	if len(c.old.SchedulingGates) > 0 {
		c.narrowsNodeSelector()
		c.narrowsNodeAffinity()
		rest.NodeSelector = c.old.NodeSelector
		if podspec.SamePodAffinity(rest.Affinity, c.old.Affinity) && !apiequality.Semantic.DeepEqual(nodeAffinity(rest), nodeAffinity(c.old)) {
			rest.Affinity = c.old.Affinity
		}
	}
	if apiequality.Semantic.DeepEqual(rest, c.old) {
		return
	}
	detail := podIsFixed
	if resizesByUpdate(r) {
		detail += ",`spec.containers[*].resources` (for CPU/memory only)"
	} else if resized && r.Enabled("InPlacePodVerticalScaling") {
		detail += "; to change cpu or memory, use --subresource=resize"
	}
	c.Forbid(c.path, detail+"\n"+diff.Diff(c.old, rest))
}

func (c *podChange) narrowsNodeSelector() {
	all := map[string]string{}
	maps.Copy(all, c.spec.NodeSelector)
	maps.Copy(all, c.old.NodeSelector)
	if !maps.Equal(all, c.spec.NodeSelector) {
		c.Invalid(c.path.Child("nodeSelector"), c.spec.NodeSelector, "only additions to spec.nodeSelector are allowed (no mutations or deletions)")
	}
}

func (c *podChange) narrowsNodeAffinity() {
	path := c.path.Child("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	terms, old := requiredNodeTerms(c.spec), requiredNodeTerms(c.old)
	if len(old) > 0 && len(terms) != len(old) {
		c.Invalid(path, terms, "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
		return
	}
	extends := func(list, start []corev1.NodeSelectorRequirement) bool {
		return len(list) >= len(start) && apiequality.Semantic.DeepEqual(list[:len(start)], start)
	}
	for i, was := range old {
		// An empty term matches no node, so adding to it would widen it.
		widened := len(was.MatchExpressions)+len(was.MatchFields) == 0 && len(terms[i].MatchExpressions)+len(terms[i].MatchFields) > 0
		if widened || !extends(terms[i].MatchExpressions, was.MatchExpressions) || !extends(terms[i].MatchFields, was.MatchFields) {
			c.Invalid(path.Index(i), terms[i], "only additions are allowed (no mutations or deletions)")
		}
	}
}

func nodeAffinity(spec *corev1.PodSpec) *corev1.NodeAffinity {
	return ptr.Deref(spec.Affinity, corev1.Affinity{}).NodeAffinity
}

func requiredNodeTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	required := ptr.Deref(nodeAffinity(spec), corev1.NodeAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	return ptr.Deref(required, corev1.NodeSelector{}).NodeSelectorTerms
}
