package api

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// lossesAnnotation carries, in a v1beta1 object, what that version cannot say of the spec.
const lossesAnnotation = "cluster.x-k8s.io/conversion-data"

// loss is a field that comes back from v1beta1 as Becomes, although it Was something else.
type loss struct {
	Path    []string `json:"path"`
	Was     any      `json:"was,omitempty"`
	Becomes any      `json:"becomes,omitempty"`
}

func findLosses(path []string, was, becomes any) (losses []loss) {
	before, wasObject := was.(map[string]any)
	after, isObject := becomes.(map[string]any)
	if reflect.DeepEqual(was, becomes) {
		return nil
	} else if !wasObject || !isObject {
		return []loss{{path, was, becomes}}
	}
	names := slices.Sorted(maps.Keys(before))
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if before[name] == nil {
			names = append(names, name)
		}
	}
	for _, name := range names {
		losses = append(losses, findLosses(append(slices.Clip(path), name), before[name], after[name])...)
	}
	return losses
}

func recordLosses(old, stored, back object) error {
	losses := findLosses([]string{"spec"}, stored.Object["spec"], back.Object["spec"])
	if len(losses) == 0 {
		return nil
	}
	text, err := json.Marshal(losses)
	if err != nil {
		return err
	}
	return unstructured.SetNestedField(old.Object, string(text), "metadata", "annotations", lossesAnnotation)
}

// restoreLosses puts back the fields that the writer has left as they were.
func restoreLosses(stored object) {
	annotations := stored.GetAnnotations()
	text, found := annotations[lossesAnnotation]
	if !found {
		return
	}
	if delete(annotations, lossesAnnotation); len(annotations) == 0 {
		annotations = nil
	}
	stored.SetAnnotations(annotations)
	var losses []loss
	_ = json.Unmarshal([]byte(text), &losses) // another installation's annotation holds none
	for _, l := range losses {
		path := strings.Join(l.Path, ".")
		if len(l.Path) > 0 && l.Path[0] == "spec" && reflect.DeepEqual(Field(stored, path), l.Becomes) {
			setField(stored, path, l.Was)
		}
	}
}
