package check

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// lifetime is the story of one kind in one API version.
type lifetime struct{ introduced, deprecated, removed Version }

func (l lifetime) isRemovedIn(v Version) bool    { return l.removed != 0 && l.removed <= v }
func (l lifetime) isDeprecatedIn(v Version) bool { return l.deprecated != 0 && l.deprecated <= v }
func (l lifetime) existsIn(v Version) bool       { return l.introduced <= v && !l.isRemovedIn(v) }

// fate completes a sentence about an API that is deprecated or removed.
func (l lifetime) fate(target Version) string {
	switch {
	case l.isRemovedIn(target):
		return fmt.Sprintf("is not served from %s on", l.removed)
	case l.removed != 0:
		return fmt.Sprintf("is deprecated, and will be removed in %s", l.removed)
	}
	return "is deprecated"
}

// IsBuiltIn says whether an API group is, or once was, one of Kubernetes' own.
func IsBuiltIn(group string) bool {
	for _, row := range apiHistory {
		if name, _, grouped := strings.Cut(row.apiVersion, "/"); grouped && name == group {
			return true
		}
	}
	return group == ""
}

type apiTable map[schema.GroupVersionKind]lifetime

func newAPITable() apiTable {
	table := apiTable{}
	for _, row := range apiHistory {
		for kind := range strings.FieldsSeq(row.kinds) {
			table[schema.FromAPIVersionAndKind(row.apiVersion, kind)] = row.lifetime
		}
	}
	return table
}

func (t apiTable) kindOf(resource schema.GroupVersionResource) (schema.GroupVersionKind, bool) {
	for kind := range t {
		if plural, _ := meta.UnsafeGuessKindToResource(kind); plural == resource {
			return kind, true
		}
	}
	return schema.GroupVersionKind{}, false
}

// replacement is the most mature other version of a kind that the target has. The kinds of "extensions" changed group.
func (t apiTable) replacement(old schema.GroupVersionKind, target Version) (best schema.GroupVersionKind, found bool) {
	for _, row := range apiHistory {
		if !row.existsIn(target) || !strings.Contains(row.kinds, old.Kind) {
			continue
		}
		kind := schema.FromAPIVersionAndKind(row.apiVersion, old.Kind)
		related := kind.Group == old.Group || old.Group == "extensions"
		if life, ok := t[kind]; ok && life.existsIn(target) && related && kind != old && (!found || isMoreMature(kind, best)) {
			best, found = kind, true
		}
	}
	return best, found
}

func isMoreMature(a, b schema.GroupVersionKind) bool {
	return version.CompareKubeAwareVersionStrings(a.Version, b.Version) > 0
}

// successors are for the kinds that were replaced by something of another name.
var successors = map[string]string{
	"PodSecurityPolicy": "Use Pod Security admission, with the pod-security.kubernetes.io labels of namespaces, and delete the policy.",
	"Endpoints":         "Use EndpointSlices of discovery.k8s.io/v1.",
	"ComponentStatus":   "Ask the components' /livez and /readyz instead.",
	"ResourceClass":     "Delete it, and use a DeviceClass with a driver that publishes ResourceSlices.",
}

// conversions say what else must change where the version is not enough.
var conversions = map[string]string{
	"Deployment":                     "spec.selector is required there",
	"DaemonSet":                      "spec.selector is required there",
	"ReplicaSet":                     "spec.selector is required there",
	"StatefulSet":                    "spec.selector is required there",
	"Ingress":                        "in v1 each path needs a pathType, and a backend is service.name and service.port",
	"CustomResourceDefinition":       "each version needs a structural schema there",
	"MutatingWebhookConfiguration":   "sideEffects and admissionReviewVersions are required there",
	"ValidatingWebhookConfiguration": "sideEffects and admissionReviewVersions are required there",
	"PodDisruptionBudget":            "in v1 an empty selector selects every pod of the namespace",
}

func (t apiTable) advice(kind schema.GroupVersionKind, target Version) string {
	next, found := t.replacement(kind, target)
	life := t[kind]
	usable := found && (!life.existsIn(target) || isMoreMature(next, kind) || next.Group != kind.Group)
	switch {
	case successors[kind.Kind] != "" && !usable:
		return successors[kind.Kind]
	case !usable && life.existsIn(target):
		return fmt.Sprintf("Kubernetes %s has no later version of it: move on when one comes.", target)
	case !usable:
		return fmt.Sprintf("Kubernetes %s has no version of it: delete it first.", target)
	case conversions[kind.Kind] != "" && isMoreMature(next, kind):
		return fmt.Sprintf("Use %s; %s.", next.GroupVersion(), conversions[kind.Kind])
	}
	return fmt.Sprintf("Use %s.", next.GroupVersion())
}
