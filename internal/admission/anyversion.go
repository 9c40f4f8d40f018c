package admission

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// specText reads a field of an object's spec, whichever API version it came in. It is empty if there is none.
func specText(obj runtime.Object, name string) string {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj) // what was decoded can be encoded
	text, _, _ := unstructured.NestedString(content, "spec", name)
	return text
}
