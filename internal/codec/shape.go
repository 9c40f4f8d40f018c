package codec

import (
	"cmp"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A shape says where a type has messages, quantities and JSON, so that data can be checked before a decoder sees
// it. Nil is a value with nothing to check, and a list has the shape of its items.
type shape struct {
	isQuantity, isJSON bool
	size               int // of a struct in memory
	byName             map[string]*shape
	byNumber           map[protowire.Number]*shape
	values             *shape // of a map
}

// shapes is keyed by type, and is the same for all clusters.
var shapes sync.Map

func shapeOf(obj any) *shape {
	t := reflect.TypeOf(obj)
	known, ok := shapes.Load(t)
	if !ok {
		known, _ = shapes.LoadOrStore(t, newShape(t, map[reflect.Type]*shape{}))
	}
	return known.(*shape)
}

func newShape(t reflect.Type, made map[reflect.Type]*shape) *shape {
	const mapValueField = 2
	switch {
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return newShape(t.Elem(), made)
	case t.Kind() == reflect.Map:
		if values := newShape(t.Elem(), made); values != nil {
			return &shape{values: values, byNumber: map[protowire.Number]*shape{mapValueField: values}}
		}
		return nil
	case t.Kind() != reflect.Struct:
		return nil
	case t == reflect.TypeFor[resource.Quantity]():
		return &shape{isQuantity: true}
	case made[t] != nil:
		return made[t]
	}
	s := &shape{size: int(t.Size()), byName: map[string]*shape{}, byNumber: map[protowire.Number]*shape{}}
	made[t] = s
	for field := range t.Fields() {
		if !field.IsExported() {
			continue
		}
		inner := newShape(field.Type, made)
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous && inner != nil {
			maps.Copy(s.byName, inner.byName)
		} else {
			s.byName[cmp.Or(name, field.Name)] = inner
		}
		if field.Name == "Raw" {
			inner = &shape{isJSON: true}
		}
		s.byNumber[fieldNumber(field)] = inner
	}
	return s
}

// fieldNumber reads Kubernetes' tag, or that of Pinnace's own types.
func fieldNumber(field reflect.StructField) protowire.Number {
	_, rest, _ := strings.Cut(field.Tag.Get("protobuf"), ",")
	text, _, _ := strings.Cut(rest, ",")
	number, _ := strconv.ParseInt(cmp.Or(text, field.Tag.Get("wire")), 10, 32)
	return protowire.Number(number)
}
