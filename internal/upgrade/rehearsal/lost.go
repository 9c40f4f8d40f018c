package rehearsal

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// lostFields lists what was sent and is not in the answer. A closed feature gate drops fields without a warning.
func lostFields(sent *unstructured.Unstructured, accepted map[string]any) []string {
	content := maps.Clone(sent.Object)
	remove(content, "status")
	if sent.GetKind() == "Secret" {
		remove(content, "stringData") // it becomes data
	}
	return missing("", content, accepted, canonical(sent))
}

// canonical is an object as its Go type writes it. That keeps a false or a zero only where it differs from leaving the
// field out, as with hostUsers.
func canonical(obj *unstructured.Unstructured) map[string]any {
	typed, err := scheme.Scheme.New(obj.GroupVersionKind())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed) != nil {
		return nil
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // nil on an error
	return content
}

func missing(path string, sent, accepted, canonical any) (lost []string) {
	if accepted == nil {
		if !isEmpty(sent) || sent != nil && canonical != nil {
			return []string{strings.TrimPrefix(path, ".")}
		}
		return nil
	}
	switch sent := sent.(type) {
	case map[string]any:
		got, isMap := accepted.(map[string]any)
		typed, _ := canonical.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(sent)) {
			if isMap {
				lost = append(lost, missing(path+"."+name, sent[name], got[name], typed[name])...)
			}
		}
	case []any:
		for i, item := range sent {
			lost = append(lost, missing(fmt.Sprintf("%s[%d]", path, i), item, itemOf(accepted, i), itemOf(canonical, i))...)
		}
	}
	return lost
}

func itemOf(list any, i int) any {
	if items, _ := list.([]any); i < len(items) {
		return items[i]
	}
	return nil
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), func(field any) bool { return !isEmpty(field) })
	case []any:
		return len(value) == 0
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}
