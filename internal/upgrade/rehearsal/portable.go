package rehearsal

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

// placeholder stands for each value of a Secret. It is valid for the types whose values must be JSON.
const placeholder = "{}"

// defaultAccount is what admission would give a pod. One that projects a token is not valid without it.
const defaultAccount = "default"

// bookkeeping are the kinds that a cluster keeps for itself, and that mean nothing in another.
var bookkeeping = []string{"CertificateSigningRequest", "ControllerRevision", "IPAddress", "Lease", "LeaseCandidate", "StorageVersion"}

// isRehearsed leaves out what the target would make itself, config files, and Helm's records, which may hold Secrets.
func isRehearsed(obj check.Object) bool {
	group := obj.GroupVersionKind().Group
	switch {
	case obj.GetLabels()["owner"] == "helm" && (kindOf(obj) == "Secret" || kindOf(obj) == "ConfigMap"):
		return false
	case !obj.Live:
		return kindOf(obj) != "Config" && group != "kubeadm.k8s.io" && !strings.HasSuffix(group, ".config.k8s.io")
	case check.IsBuiltIn(group) && slices.Contains(bookkeeping, obj.GetKind()):
		return false
	}
	return !obj.IsCopy() && !obj.HasEnded() && obj.GetAnnotations()[flowcontrolv1.AutoUpdateAnnotationKey] != "true"
}

// portable copies an object without what ties it to its cluster, and without a Secret's values.
func portable(obj check.Object) *unstructured.Unstructured {
	copied := obj.DeepCopy()
	content := copied.Object
	remove(content["metadata"], "uid", "resourceVersion", "generation", "selfLink", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "ownerReferences")
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	spec, _ := content["spec"].(map[string]any)
	switch kindOf(obj) {
	case "Node":
		return copied // its status has its capacity
	case "Secret":
		blankSecret(content)
	case "Service":
		unallocate(spec)
	case "Pod":
		if spec != nil && isEmpty(spec["serviceAccountName"]) && isEmpty(spec["serviceAccount"]) {
			spec["serviceAccountName"] = defaultAccount
		}
		if obj.GetUID() != "" {
			delete(spec, "ephemeralContainers")
			dropResolvedLabelKeys([]any{spec["affinity"], spec["topologySpreadConstraints"]})
		}
	case "Job.batch":
		if obj.GetUID() != "" && spec["manualSelector"] != true {
			delete(spec, "selector")
			for _, label := range []string{"controller-uid", batchv1.ControllerUidLabel} {
				unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
			}
		}
	}
	delete(content, "status")
	return copied
}

func remove(from any, names ...string) {
	fields, _ := from.(map[string]any)
	for _, name := range names {
		delete(fields, name)
	}
}

// blankSecret keeps a Secret's type and keys. What was not valid stays so. Tools copy values into annotations too.
func blankSecret(secret map[string]any) {
	for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
		found, _, _ := unstructured.NestedFieldNoCopy(secret, path...)
		values, isMap := found.(map[string]any)
		if !isMap && found != nil {
			_ = unstructured.SetNestedField(secret, placeholder, path...) // the path exists
		}
		for key, value := range values {
			text, isText := value.(string)
			_, err := base64.StdEncoding.DecodeString(text)
			switch {
			case value == nil:
			case !isText:
				values[key] = true
			case path[0] == "data" && err == nil:
				values[key] = base64.StdEncoding.EncodeToString([]byte(placeholder))
			default:
				values[key] = placeholder
			}
		}
	}
	// A value under a misspelt field is as secret as any.
	for field := range secret {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"}, field) {
			secret[field] = placeholder
		}
	}
}

// unallocate drops a Service's addresses and ports, whose ranges and families differ from cluster to cluster.
func unallocate(spec map[string]any) {
	if spec["clusterIP"] != corev1.ClusterIPNone {
		delete(spec, "clusterIP")
	}
	remove(spec, "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort")
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		remove(port, "nodePort")
	}
}

// dropResolvedLabelKeys removes the keys that a server has already merged into a pod's selectors, since no server
// accepts a key in both places.
func dropResolvedLabelKeys(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropResolvedLabelKeys(item)
		}
	case map[string]any:
		found, _, _ := unstructured.NestedFieldNoCopy(value, "labelSelector", "matchExpressions")
		expressions, _ := found.([]any)
		for name, field := range value {
			keys, isList := field.([]any)
			if !isList || name != "matchLabelKeys" && name != "mismatchLabelKeys" {
				dropResolvedLabelKeys(field)
				continue
			}
			value[name] = slices.DeleteFunc(keys, func(key any) bool {
				return slices.ContainsFunc(expressions, func(expression any) bool {
					fields, _ := expression.(map[string]any)
					return fmt.Sprint(fields["key"]) == key
				})
			})
		}
	}
}
