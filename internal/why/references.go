package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
)

// reference is a Secret or ConfigMap, or one key of it, that a pod cannot start without.
type reference struct {
	kind      schema.GroupKind
	name, key string
	user      string
}

func referencesOf(pod *corev1.Pod) (all []reference) {
	add := func(kind schema.GroupKind, name string, optional *bool, user string, items ...corev1.KeyToPath) {
		if ptr.Deref(optional, false) {
			return
		}
		all = append(all, reference{kind: kind, name: name, user: user})
		for _, item := range items {
			all = append(all, reference{kind, name, item.Key, user})
		}
	}
	for _, v := range pod.Spec.Volumes {
		for _, source := range volume.Projections(v) {
			if user := fmt.Sprintf("the volume %q", v.Name); source.Secret != nil {
				add(secrets, source.Secret.Name, source.Secret.Optional, user, source.Secret.Items...)
			} else if source.ConfigMap != nil {
				add(configMaps, source.ConfigMap.Name, source.ConfigMap.Optional, user, source.ConfigMap.Items...)
			}
		}
	}
	for _, c := range containersOf(pod) {
		for _, from := range c.EnvFrom {
			if user := fmt.Sprintf("envFrom of the container %q", c.Name); from.SecretRef != nil {
				add(secrets, from.SecretRef.Name, from.SecretRef.Optional, user)
			} else if from.ConfigMapRef != nil {
				add(configMaps, from.ConfigMapRef.Name, from.ConfigMapRef.Optional, user)
			}
		}
		for _, variable := range c.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if user := "the variable " + variable.Name; from.SecretKeyRef != nil {
				add(secrets, from.SecretKeyRef.Name, from.SecretKeyRef.Optional, user, corev1.KeyToPath{Key: from.SecretKeyRef.Key})
			} else if from.ConfigMapKeyRef != nil {
				add(configMaps, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional, user, corev1.KeyToPath{Key: from.ConfigMapKeyRef.Key})
			}
		}
	}
	return all
}

// blameReferences reports whether anything is missing.
func (f finding) blameReferences(pod *corev1.Pod) bool {
	for _, ref := range referencesOf(pod) {
		f.blameReference(ref)
	}
	return f.explained()
}

// blameReference looks only at the names of keys, never at their values.
func (f finding) blameReference(ref reference) {
	obj, missing := f.get(ref.kind, f.Namespace, ref.name)
	kind := ref.kind.Kind
	if missing {
		f.because(Cause{
			Reason: "Missing" + kind, Message: fmt.Sprintf("The %s %q does not exist, and %s needs it.", kind, ref.name, ref.user),
			Fix: fmt.Sprintf("Create the %s %q in the namespace %s, or correct the name in the pod's spec.", kind, ref.name, f.Namespace),
		})
	}
	if obj == nil || ref.key == "" {
		return
	}
	var keys []string
	for _, field := range []string{"data", "binaryData"} {
		values, _ := obj.Object[field].(map[string]any)
		keys = slices.AppendSeq(keys, maps.Keys(values))
	}
	if slices.Sort(keys); !slices.Contains(keys, ref.key) {
		f.because(Cause{
			Reason: "Missing" + kind + "Key", Message: fmt.Sprintf("The %s %q has no key %q, and %s needs it.", kind, ref.name, ref.key, ref.user),
			Details: []string{"Its keys: " + strings.Join(keys, ", ")},
			Fix:     fmt.Sprintf("Add the key %q to the %s %q, or correct the key in the pod's spec.", ref.key, kind, ref.name),
		})
	}
}
