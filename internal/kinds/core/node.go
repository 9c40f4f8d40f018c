package core

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var node = kinds.Define(kinds.Spec[*corev1.Node]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "Node", Resource: "nodes", ShortNames: []string{"no"},
		Streams: []kinds.Stream{proxyStream("NodeProxyOptions")},
	},
	Default: defaultNode,
	Rules:   kinds.Rules[*corev1.Node]{ReadOnly: []string{"status"}, Prepare: prepareNode, Validate: validateNode, Warn: warnNode},
	Subresources: map[string]kinds.Rules[*corev1.Node]{
		"status": {ReadOnly: []string{"spec"}, Prepare: prepareNode, Validate: validateNode},
	},
	Columns: nodeColumns(),
	Fields: map[string]func(*corev1.Node) string{
		"spec.unschedulable": func(n *corev1.Node) string { return strconv.FormatBool(n.Spec.Unschedulable) },
	},
})

func proxyStream(options string) kinds.Stream {
	return kinds.Stream{Name: "proxy", Kind: options, Verbs: []string{"create", "delete", "get", "patch", "update"}}
}

func defaultNode(_ *release.Release, n *corev1.Node) {
	// Where the two fields disagree, the older one wins.
	switch spec := &n.Spec; {
	case spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR):
		spec.PodCIDRs = []string{spec.PodCIDR}
	case len(spec.PodCIDRs) > 0:
		spec.PodCIDR = spec.PodCIDRs[0]
	}
	if len(n.Status.Allocatable) == 0 {
		n.Status.Allocatable = n.Status.Capacity.DeepCopy()
	}
	podspec.RoundUp(n.Status.Capacity, n.Status.Allocatable)
}

func prepareNode(r *kinds.Request, n, old *corev1.Node) {
	// Dynamic kubelet configuration is gone from Kubernetes, though its fields remain.
	n.Spec.ConfigSource, n.Status.Config = nil, nil
	if !r.Enabled("RecursiveReadOnlyMounts") && !r.Enabled("UserNamespacesSupport") {
		n.Status.RuntimeHandlers = nil
	}
	if !r.Enabled("SupplementalGroupsPolicy") && (old == nil || old.Status.Features == nil) {
		n.Status.Features = nil
	}
}

func validateNode(r *kinds.Request, n, old *corev1.Node) field.ErrorList {
	errs := slices.Concat(
		validateNodeAnnotations(n.Annotations, field.NewPath("metadata", "annotations")),
		// Kubernetes reports taints under metadata, though they are in the spec.
		validateTaints(n.Spec.Taints, field.NewPath("metadata", "taints")),
		validateNodeResources(n.Status.Capacity, field.NewPath("status", "capacity")),
		validateNodeResources(n.Status.Allocatable, field.NewPath("status", "allocatable")),
		validatePodCIDRs(r, n.Spec.PodCIDRs, field.NewPath("spec", "podCIDRs")),
	)
	if old != nil {
		errs = append(errs, validateNodeChange(n, old)...)
	}
	return errs
}

func validateNodeChange(n, old *corev1.Node) field.ErrorList {
	errs := kinds.Unique(field.NewPath("status", "addresses"), "", n.Status.Addresses)
	spec := field.NewPath("spec")
	if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(n.Spec.PodCIDRs, old.Spec.PodCIDRs) {
		errs = append(errs, field.Forbidden(spec.Child("podCIDRs"), `node updates may not change podCIDR except from "" to valid`))
	}
	if old.Spec.ProviderID != "" && n.Spec.ProviderID != old.Spec.ProviderID {
		errs = append(errs, field.Forbidden(spec.Child("providerID"), `node updates may not change providerID except from "" to valid`))
	}
	if n.Spec.DoNotUseExternalID != old.Spec.DoNotUseExternalID {
		errs = append(errs, field.Forbidden(spec.Child("externalID"), "may not be updated"))
	}
	return errs
}

func validateNodeResources(list corev1.ResourceList, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(list)) {
		errs = append(errs, podspec.ValidateQuantity(name, list[name], path.Child(string(name)))...)
	}
	return errs
}

func validatePodCIDRs(r *kinds.Request, cidrs []string, path *field.Path) field.ErrorList {
	errs := kinds.Each(path, cidrs, kinds.CIDR)
	if len(cidrs) < 2 {
		return errs
	}
	dual, err := netutils.IsDualStackCIDRStrings(cidrs)
	if err != nil {
		errs = append(errs, field.InternalError(path, fmt.Errorf("invalid PodCIDRs. failed to check with dual stack with error:%w", err)))
	}
	if !dual || len(cidrs) > 2 {
		errs = append(errs, field.Invalid(path, cidrs, "may specify no more than one CIDR for each IP family"))
	}
	if r.AtLeast(33) {
		return errs
	}
	return append(errs, kinds.Unique(path, "", cidrs)...)
}

func validateTaints(taints []corev1.Taint, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	seen := map[corev1.Taint]bool{}
	for i, taint := range taints {
		at := path.Index(i)
		errs = append(errs, metavalidation.ValidateLabelName(taint.Key, at.Child("key"))...)
		if problems := validation.IsValidLabelValue(taint.Value); len(problems) > 0 {
			errs = append(errs, field.Invalid(at.Child("value"), taint.Value, strings.Join(problems, ";")))
		}
		errs = append(errs, kinds.RequireOneOf(at.Child("effect"), taint.Effect,
			corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)...)
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen[identity] {
			duplicate := field.Duplicate(at, taint)
			duplicate.Detail = "taints must be unique by key and effect pair"
			errs = append(errs, duplicate)
		}
		seen[identity] = true
	}
	return errs
}

// validateNodeAnnotations checks the two annotations that hold JSON.
func validateNodeAnnotations(annotations map[string]string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if text := annotations[corev1.TaintsAnnotationKey]; text != "" {
		var taints []corev1.Taint
		if err := json.Unmarshal([]byte(text), &taints); err != nil {
			errs = append(errs, field.Invalid(path, corev1.TaintsAnnotationKey, err.Error()))
		} else {
			errs = append(errs, validateTaints(taints, path.Child(corev1.TaintsAnnotationKey))...)
		}
	}
	if text := annotations[corev1.PreferAvoidPodsAnnotationKey]; text != "" {
		errs = append(errs, validateAvoidedPods(text, path)...)
	}
	return errs
}

func validateAvoidedPods(text string, path *field.Path) field.ErrorList {
	var avoided corev1.AvoidPods
	if err := json.Unmarshal([]byte(text), &avoided); err != nil {
		return field.ErrorList{field.Invalid(path.Child("AvoidPods"), corev1.PreferAvoidPodsAnnotationKey, err.Error())}
	}
	var errs field.ErrorList
	for i, entry := range avoided.PreferAvoidPods {
		at := path.Child(corev1.PreferAvoidPodsAnnotationKey).Index(i).Child("PodSignature")
		if owner := entry.PodSignature.PodController; owner == nil {
			errs = append(errs, field.Required(at, ""))
		} else if !ptr.Deref(owner.Controller, false) {
			errs = append(errs, field.Invalid(at.Child("PodController", "Controller"), false, "must point to a controller"))
		}
	}
	return errs
}

func warnNode(_ *kinds.Request, n, _ *corev1.Node) []string {
	if n.Spec.DoNotUseExternalID == "" {
		return nil
	}
	return []string{"spec.externalID: this field is deprecated, and is unused by Kubernetes"}
}
