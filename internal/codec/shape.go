package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/quantity"
)

// A shape says where a type has messages, quantities and JSON, so that data can be checked before a decoder sees
// it. The decoders recurse without limit, and parse any quantity. Nil is a value with nothing to check, and a list
// has the shape of its items.
type shape struct {
	isQuantity, isJSON bool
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
	s := &shape{byName: map[string]*shape{}, byNumber: map[protowire.Number]*shape{}}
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

// checkMessage also refuses malformed data, in which a more lenient decoder could find what this has not seen.
func (s *shape) checkMessage(data []byte, depth int) error {
	switch {
	case s.isJSON:
		return CheckDepth(data)
	case depth > MaxDepth:
		return errTooDeep
	}
	for len(data) > 0 {
		number, encoding, size := protowire.ConsumeField(data)
		if size < 0 || !number.IsValid() {
			return errors.New("the protobuf message is malformed")
		}
		if inner := s.byNumber[number]; encoding == protowire.BytesType && (inner != nil || s.isQuantity) {
			_, _, tagSize := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeBytes(data[tagSize:])
			if s.isQuantity && quantity.Extreme(value) {
				return extreme(string(value))
			} else if inner != nil {
				if err := inner.checkMessage(value, depth+1); err != nil {
					return err
				}
			}
		}
		data = data[size:]
	}
	return nil
}

func extreme(text string) error { return fmt.Errorf("%.30q: %w", text, quantity.ErrExtreme) }

// CheckQuantities refuses JSON that has an extreme value where the example's type has a quantity. Its depth must
// have been checked.
func CheckQuantities(data []byte, example any) error {
	if !quantity.Extreme(data) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := shapeOf(example).checkValue(decoder); errors.Is(err, quantity.ErrExtreme) {
		return err
	}
	return nil // a syntax error is the real decoder's to report, which it does before it decodes anything
}

func (s *shape) checkValue(decoder *json.Decoder) error {
	if s == nil {
		return decoder.Decode(new(json.RawMessage))
	}
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	if _, nests := token.(json.Delim); !nests {
		if text := fmt.Sprint(token); s.isQuantity && quantity.Extreme([]byte(text)) {
			return extreme(text)
		}
		return nil
	}
	for decoder.More() {
		inner := s
		if token == json.Delim('{') {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			inner = cmp.Or(s.values, s.byName[fmt.Sprint(key)])
		}
		if err := inner.checkValue(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
