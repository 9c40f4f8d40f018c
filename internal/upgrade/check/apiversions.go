package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// controlPlaneManagers begin the names of the field managers that are upgraded with the cluster.
var controlPlaneManagers = []string{"api-priority-and-fairness-", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"}

// judge returns the rule that an API version breaks in the target, if any, and why.
func (e *examination) judge(kind schema.GroupVersionKind) (rule Rule, why string) {
	switch life := e.apis[kind]; {
	case life.isRemovedIn(e.Target):
		return RemovedAPI, life.fate(e.Target)
	case life.introduced > e.Target:
		return UnavailableAPI, fmt.Sprintf("is not served before %s", life.introduced)
	case life.isDeprecatedIn(e.Target):
		return DeprecatedAPI, life.fate(e.Target)
	}
	return "", ""
}

func (e *examination) checkAPIVersion(obj Object) {
	kind := obj.GroupVersionKind()
	if _, known := e.apis[kind]; !known && isMeantAsBuiltIn(obj) {
		e.Unchecked = append(e.Unchecked, Gap{obj.Place(), fmt.Sprintf("Kubernetes has no kind %q in %q: check the spelling", kind.Kind, obj.GetAPIVersion())})
	}
	rule, why := e.judge(kind)
	if rule == "" || isClassicDRAKind(obj) && rule == RemovedAPI || e.blocksDRADowngrade(obj) {
		return
	}
	message, fix := fmt.Sprintf("%s in %s %s.", kind.Kind, obj.GetAPIVersion(), why), e.apis.advice(kind, e.Target)
	if !obj.Live {
		e.Add(rule, blockingIf(rule != DeprecatedAPI), obj.Place(), message, fix)
		return
	}
	// The server chose the version. What matters is whether the target can still read the stored object.
	_, convertible := e.apis.replacement(kind, e.Target)
	_, everReplaced := e.apis.replacement(kind, newestMinor)
	switch {
	case rule == DeprecatedAPI && !everReplaced:
		e.Add(rule, Warning, obj.Place(), message, fix)
	case rule == DeprecatedAPI || isMadeByServer(obj):
	case !convertible:
		e.Add(rule, Blocking, obj.Place(), message, fix)
	case strings.Contains(kind.Version, "alpha"):
		e.Add(rule, Blocking, obj.Place(), message+" Objects that are stored in an alpha version may become unreadable.", "Delete it first, and create it again afterwards. "+fix)
	case rule == RemovedAPI:
		e.Add(rule, Warning, obj.Place(), message+" The stored object is converted, but its clients are not.", fix)
	}
}

// isMeantAsBuiltIn says whether a manifest can be neither a config file nor a custom resource, whose group has a dot.
func isMeantAsBuiltIn(obj Object) bool {
	group := obj.GroupVersionKind().Group
	return !obj.Live && (obj.GetName() != "" || obj.Object["items"] != nil) && (!strings.Contains(group, ".") || IsBuiltIn(group))
}

// isMadeByServer says whether the API server keeps an object for its own books.
func isMadeByServer(obj Object) bool {
	return obj.GetKind() == "IPAddress" || obj.GetKind() == "ServiceCIDR" && obj.GetName() == "kubernetes"
}

// checkRecordedVersions looks for the traces that clients with old API versions have left in an object.
func (e *examination) checkRecordedVersions(obj Object) {
	metadata := obj.Object["metadata"]
	if text := textAt(metadata, "annotations", corev1.LastAppliedConfigAnnotation); text != "" {
		at := obj.placeOf(corev1.LastAppliedConfigAnnotation)
		at.Within = "its last-applied annotation"
		var applied struct{ APIVersion string }
		if err := json.Unmarshal([]byte(text), &applied); err != nil {
			e.Notes = append(e.Notes, fmt.Sprintf("%s: it is not JSON, and so names no API version.", at))
		}
		e.checkRecord(obj, at, applied.APIVersion, true, "kubectl apply", "Change the manifest, and apply it again.")
	}
	for _, entry := range listAt(metadata, "managedFields") {
		manager := textAt(entry, "manager")
		if !slices.ContainsFunc(controlPlaneManagers, func(prefix string) bool { return strings.HasPrefix(manager, prefix) }) {
			at := obj.Place()
			at.Within = "its managedFields"
			e.checkRecord(obj, at, textAt(entry, "apiVersion"), false, fmt.Sprintf("The client %q", manager), "Update that client, if it is still in use.")
		}
	}
}

// checkRecord judges one trace. It can block only if it is the latest word, and its version still works today.
func (e *examination) checkRecord(obj Object, at Place, apiVersion string, isLatest bool, client, fix string) {
	kind := schema.FromAPIVersionAndKind(apiVersion, obj.GetKind())
	rule, why := e.judge(kind)
	if rule == "" || apiVersion == obj.GetAPIVersion() {
		return
	}
	at.APIVersion = apiVersion
	blocks := isLatest && rule != DeprecatedAPI && !e.apis[kind].isRemovedIn(e.Source)
	e.Add(rule, blockingIf(blocks), at, fmt.Sprintf("%s wrote it as %s, which %s.", client, apiVersion, why), fix+" "+e.apis.advice(kind, e.Target))
}
