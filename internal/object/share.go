package object

import (
	"bytes"
	"maps"
	"reflect"
	"sync"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
)

// Share makes a new object use the memory of another, which never changes, for each part in which they are equal.
// Versions of one object, and pods of one template, have most of it in common. The new one must own all its
// memory, so it can be given to Share only once.
func Share(fresh, like Object) {
	if reflect.TypeOf(fresh) == reflect.TypeOf(like) {
		share(reflect.ValueOf(fresh).Elem(), reflect.ValueOf(like).Elem())
	}
}

// share reports whether the values are equal. It may miss that they are.
func share(v, like reflect.Value) (equal bool) {
	switch v.Kind() {
	case reflect.Struct:
		return shareFields(v, like, layoutOf(v.Type()))
	case reflect.String:
		if equal = v.String() == like.String(); equal && v.Len() > 0 {
			v.SetString(like.String())
		}
		return equal
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if v.IsNil() || like.IsNil() {
			return v.IsNil() && like.IsNil()
		}
		if v.UnsafePointer() == like.UnsafePointer() {
			return v.Kind() != reflect.Slice || v.Len() == like.Len()
		}
		if equal = shareContent(v, like); equal {
			v.Set(like)
		}
		return equal
	case reflect.Interface:
		return v.IsNil() && like.IsNil()
	}
	return v.Equal(like)
}

func shareFields(v, like reflect.Value, layout []span) bool {
	own, other := memoryOf(v), memoryOf(like)
	if layout == nil { // a time or a quantity
		return bytes.Equal(own, other)
	}
	equal := true
	for i, field := range layout {
		// Most fields are empty in both, and reflect would take ten times as long to say so.
		switch {
		case bytes.Equal(own[field.from:field.to], other[field.from:field.to]):
		case field.inner != nil:
			equal = shareFields(v.Field(i), like.Field(i), field.inner) && equal
		default:
			equal = share(v.Field(i), like.Field(i)) && equal
		}
	}
	return equal
}

func memoryOf(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v.UnsafeAddr())), v.Type().Size())
}

type span struct {
	from, to uintptr
	inner    []span // of a struct
}

var layouts sync.Map // by type

// layoutOf gives the place of each field, or nil if one is private.
func layoutOf(t reflect.Type) (layout []span) {
	if known, found := layouts.Load(t); found {
		return known.([]span)
	}
	for field := range t.Fields() {
		if !field.IsExported() {
			layout = nil
			break
		}
		place := span{from: field.Offset, to: field.Offset + field.Type.Size()}
		if field.Type.Kind() == reflect.Struct {
			place.inner = layoutOf(field.Type)
		}
		layout = append(layout, place)
	}
	layouts.Store(t, layout)
	return layout
}

func shareContent(v, like reflect.Value) bool {
	switch {
	case v.Kind() == reflect.Pointer:
		return share(v.Elem(), like.Elem())
	case v.Kind() == reflect.Map:
		if content, ok := reflect.TypeAssert[map[string]any](v); ok {
			return shareUnstructured(content, like.Interface())
		}
		switch content := v.Interface().(type) {
		case map[string]string:
			return maps.Equal(content, like.Interface().(map[string]string))
		case corev1.ResourceList:
			return maps.Equal(content, like.Interface().(corev1.ResourceList))
		}
		return v.Len() == like.Len() && reflect.DeepEqual(v.Interface(), like.Interface())
	case v.Type().Elem().Kind() == reflect.Uint8:
		return bytes.Equal(v.Bytes(), like.Bytes())
	}
	equal := v.Len() == like.Len()
	for i := range min(v.Len(), like.Len()) {
		equal = share(v.Index(i), like.Index(i)) && equal
	}
	return equal
}

// shareUnstructured leaves it to the caller to take like in the place of an equal v.
func shareUnstructured(v, like any) bool {
	switch v := v.(type) {
	case map[string]any:
		like, equal := like.(map[string]any)
		equal = equal && len(v) == len(like)
		for key, part := range v {
			if other, has := like[key]; has && shareUnstructured(part, other) {
				v[key] = other
			} else {
				equal = false
			}
		}
		return equal
	case []any:
		like, equal := like.([]any)
		equal = equal && len(v) == len(like)
		for i := range min(len(v), len(like)) {
			if shareUnstructured(v[i], like[i]) {
				v[i] = like[i]
			} else {
				equal = false
			}
		}
		return equal
	}
	return v == like
}
