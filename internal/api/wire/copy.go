package wire

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// DeepCopy returns a copy that shares no memory with obj.
func DeepCopy[T any](obj *T) *T {
	detach(reflect.ValueOf(&obj).Elem())
	return obj
}

// detach replaces all that value refers to with copies.
func detach(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			value.Set(detached(value.Elem()).Addr())
		}
	case reflect.Slice:
		if !value.IsNil() {
			value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
			for i := range value.Len() {
				detach(value.Index(i))
			}
		}
	case reflect.Map:
		if !value.IsNil() {
			fresh := reflect.MakeMapWithSize(value.Type(), value.Len())
			for key, element := range value.Seq2() {
				fresh.SetMapIndex(key, detached(element))
			}
			value.Set(fresh)
		}
	case reflect.Struct:
		detachStruct(value)
	}
}

func detached(value reflect.Value) reflect.Value {
	fresh := reflect.New(value.Type()).Elem()
	fresh.Set(value)
	detach(fresh)
	return fresh
}

func detachStruct(value reflect.Value) {
	// These hold private fields or interfaces.
	switch own := value.Addr().Interface().(type) {
	case *metav1.ObjectMeta:
		*own = *own.DeepCopy()
	case *metav1.Time:
		*own = *own.DeepCopy()
	case *resource.Quantity:
		*own = own.DeepCopy()
	case *runtime.RawExtension:
		*own = *own.DeepCopy()
	default:
		for i := range value.NumField() {
			detach(value.Field(i))
		}
	}
}
