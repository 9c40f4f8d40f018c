// Package wire gives Pinnace's own API types what k8s.io/api's types get from generators: the protobuf form and
// deep copies. A field's `wire` tag is its protobuf field number.
package wire

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A map is a list of entries on the wire.
const (
	entryKey   protowire.Number = 1
	entryValue protowire.Number = 2
)

// message is a nested type that brings its own protobuf form.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal(data []byte) error
}

// Marshal encodes the struct that obj points to.
func Marshal(obj any) ([]byte, error) {
	return marshalFields(reflect.ValueOf(obj).Elem())
}

// numberOf is 0 for a field that is not sent.
func numberOf(field reflect.StructField) protowire.Number {
	number, _ := strconv.ParseInt(field.Tag.Get("wire"), 10, 32)
	return protowire.Number(number)
}

func marshalFields(structure reflect.Value) (out []byte, err error) {
	for i := 0; i < structure.NumField() && err == nil; i++ {
		if number := numberOf(structure.Type().Field(i)); number != 0 {
			out, err = appendField(out, number, structure.Field(i))
		}
	}
	return out, err
}

func appendField(out []byte, number protowire.Number, value reflect.Value) (_ []byte, err error) {
	switch value.Kind() {
	case reflect.Pointer:
		if value.IsNil() {
			return out, nil
		}
		return appendField(out, number, value.Elem())
	case reflect.Bool:
		return appendVarint(out, number, protowire.EncodeBool(value.Bool())), nil
	case reflect.Int64:
		return appendVarint(out, number, uint64(value.Int())), nil
	case reflect.String:
		return appendBytes(out, number, []byte(value.String())), nil
	case reflect.Slice:
		for i := 0; i < value.Len() && err == nil; i++ {
			out, err = appendField(out, number, value.Index(i))
		}
		return out, err
	case reflect.Map:
		return appendMap(out, number, value)
	case reflect.Struct:
		data, err := marshalNested(value)
		return appendBytes(out, number, data), err
	}
	return nil, fmt.Errorf("%s has no protobuf form", value.Type())
}

func marshalNested(value reflect.Value) ([]byte, error) {
	// Work on a copy: map values have no address, and a Quantity may cache its text.
	private := reflect.New(value.Type())
	private.Elem().Set(value)
	if nested, ok := private.Interface().(message); ok {
		return nested.Marshal()
	}
	return marshalFields(value)
}

// appendMap sorts the keys, so that equal objects have equal bytes.
func appendMap(out []byte, number protowire.Number, value reflect.Value) ([]byte, error) {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		entry, err := appendField(appendBytes(nil, entryKey, []byte(key.String())), entryValue, value.MapIndex(key))
		if err != nil {
			return nil, err
		}
		out = appendBytes(out, number, entry)
	}
	return out, nil
}

func appendVarint(out []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.VarintType), value)
}

func appendBytes(out []byte, number protowire.Number, data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), data)
}
