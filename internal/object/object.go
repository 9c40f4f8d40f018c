// Package object holds what every layer needs to share immutable API objects.
package object

import (
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is an API object with metadata.
type Object interface {
	metav1.Object
	runtime.Object
}

// Index finds objects by the keys that it computes. Declare one once, as a package variable: it is known by its
// address, and built when first used.
type Index struct {
	Keys func(obj Object) []string
}

// Copy returns a deep copy.
func Copy(obj Object) Object { return obj.DeepCopyObject().(Object) }

// Shallow returns a copy whose type and metadata fields can be set. All else is still shared with obj.
func Shallow[T runtime.Object](obj T) T {
	if custom, ok := any(obj).(*unstructured.Unstructured); ok {
		content := maps.Clone(custom.Object)
		if metadata, ok := content["metadata"].(map[string]any); ok {
			content["metadata"] = maps.Clone(metadata)
		}
		return any(&unstructured.Unstructured{Object: content}).(T)
	}
	original := reflect.ValueOf(obj).Elem()
	clone := reflect.New(original.Type())
	clone.Elem().Set(original)
	return clone.Interface().(T)
}

// WithKind returns a shallow copy that states its apiVersion and kind.
func WithKind[T runtime.Object](obj T, kind schema.GroupVersionKind) T {
	obj = Shallow(obj)
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return obj
}

// IsCustom reports whether an object has no Go type of its own.
func IsCustom(obj runtime.Object) bool {
	_, custom := obj.(*unstructured.Unstructured)
	return custom
}

// ClearKind empties the TypeMeta of a typed object, which is how such objects are held in memory.
func ClearKind(obj runtime.Object) {
	if !IsCustom(obj) {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
}
