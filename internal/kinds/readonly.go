package kinds

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// KeepReadOnly gives obj a copy of old's value at each dotted JSON path.
func KeepReadOnly(paths []string, obj, old Object) {
	if len(paths) == 0 {
		return
	}
	old = old.DeepCopyObject().(Object)
	for _, path := range paths {
		steps := strings.Split(path, ".")
		if custom, ok := obj.(*unstructured.Unstructured); ok {
			keepUnstructured(steps, custom, old.(*unstructured.Unstructured))
			continue
		}
		fieldAt(obj, steps).Set(fieldAt(old, steps))
	}
}

// ClearReadOnly zeroes a typed object's field at each dotted JSON path. The object may be a shallow copy.
func ClearReadOnly(paths []string, obj Object) {
	for _, path := range paths {
		fieldAt(obj, strings.Split(path, ".")).SetZero()
	}
}

func fieldAt(obj Object, path []string) reflect.Value {
	value := reflect.ValueOf(obj).Elem()
	for _, step := range path {
		value = value.Field(jsonFieldIndex(value.Type(), step))
	}
	return value
}

func keepUnstructured(path []string, obj, old *unstructured.Unstructured) {
	value, found, _ := unstructured.NestedFieldNoCopy(old.Object, path...)
	if !found {
		unstructured.RemoveNestedField(obj.Object, path...)
		return
	}
	// This fails only where a parent is no object, which validation reports.
	_ = unstructured.SetNestedField(obj.Object, value, path...)
}

func jsonFieldIndex(structure reflect.Type, name string) int {
	for i := range structure.NumField() {
		if tag, _, _ := strings.Cut(structure.Field(i).Tag.Get("json"), ","); tag == name {
			return i
		}
	}
	panic(structure.String() + " has no field " + name)
}
