package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/podrefs"
)

// blameReferences reports whether anything is missing that the pod cannot start without.
func (f finding) blameReferences(pod *corev1.Pod) bool {
	for _, read := range podrefs.Reads(pod) {
		debugging := slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return c.Name == read.Container })
		if !read.Optional && !debugging {
			f.blameReference(read, readerOf(read))
		}
	}
	return f.explained()
}

func readerOf(read podrefs.Read) string {
	switch {
	case read.Volume != "":
		return fmt.Sprintf("the volume %q", read.Volume)
	case read.Variable != "":
		return "the variable " + read.Variable
	}
	return fmt.Sprintf("envFrom of the container %q", read.Container)
}

// blameReference looks only at the names of keys, never at their values.
func (f finding) blameReference(read podrefs.Read, reader string) {
	kind, name := read.Kind, read.Name
	obj, missing := f.get(schema.GroupKind{Kind: kind}, f.Namespace, name)
	if missing {
		f.because(Cause{
			Reason: "Missing" + kind, Message: fmt.Sprintf("The %s %q does not exist, and %s needs it.", kind, name, reader),
			Fix: fmt.Sprintf("Create the %s %q in the namespace %s, or correct the name in the pod's spec.", kind, name, f.Namespace),
		})
	}
	if obj == nil {
		return
	}
	var keys []string
	for _, field := range []string{"data", "binaryData"} {
		values, _ := obj.Object[field].(map[string]any)
		keys = slices.AppendSeq(keys, maps.Keys(values))
	}
	slices.Sort(keys)
	for _, key := range read.Keys {
		if !slices.Contains(keys, key) {
			f.because(Cause{
				Reason: "Missing" + kind + "Key", Message: fmt.Sprintf("The %s %q has no key %q, and %s needs it.", kind, name, key, reader),
				Details: []string{"Its keys: " + strings.Join(keys, ", ")},
				Fix:     fmt.Sprintf("Add the key %q to the %s %q, or correct the key in the pod's spec.", key, kind, name),
			})
		}
	}
}
