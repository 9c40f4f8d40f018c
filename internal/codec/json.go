package codec

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// AppendJSON appends the bytes that encoding/json gives for a value. It is several times as fast on API objects, whose
// times, quantities and field sets that package would scan again. Whatever is rare, it leaves to that package.
func AppendJSON(data []byte, v any) ([]byte, error) {
	e := &jsonEncoder{data: data}
	e.anything(v)
	return e.data, e.err
}

type jsonEncoder struct {
	data []byte
	err  error
	seen *seenParts // nil unless the values are expected to share memory
}

type encodeFunc func(e *jsonEncoder, v reflect.Value)

var encodeFuncs sync.Map // by type

func encodeFuncOf(t reflect.Type) encodeFunc {
	known, found := encodeFuncs.Load(t)
	if !found {
		known, _ = encodeFuncs.LoadOrStore(t, newEncodeFunc(t))
	}
	return known.(encodeFunc)
}

// lazyEncodeFunc lets a type contain itself, and spares the work for fields that are never set.
func lazyEncodeFunc(t reflect.Type) func() encodeFunc {
	return sync.OnceValue(func() encodeFunc { return encodeFuncOf(t) })
}

func newEncodeFunc(t reflect.Type) encodeFunc {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[metav1.Time]():
		return (*jsonEncoder).time
	case t == reflect.TypeFor[metav1.FieldsV1]():
		return (*jsonEncoder).fieldSet
	case t.Kind() == reflect.Pointer:
		element := lazyEncodeFunc(t.Elem())
		return orNull(func(e *jsonEncoder, v reflect.Value) { element()(e, v.Elem()) })
	case t.Kind() == reflect.Struct && t.Implements(reflect.TypeFor[json.Marshaler]()):
		return (*jsonEncoder).marshaler
	case pointer.Implements(reflect.TypeFor[json.Marshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()), t == reflect.TypeFor[json.Number]():
		return (*jsonEncoder).rare
	}
	switch t.Kind() {
	case reflect.String:
		return func(e *jsonEncoder, v reflect.Value) { e.string(v.String()) }
	case reflect.Bool:
		return func(e *jsonEncoder, v reflect.Value) { e.data = strconv.AppendBool(e.data, v.Bool()) }
	case reflect.Int, reflect.Int32, reflect.Int64:
		return func(e *jsonEncoder, v reflect.Value) { e.data = strconv.AppendInt(e.data, v.Int(), 10) }
	case reflect.Struct:
		if fields, plain := jsonFields(t, nil, 0); plain {
			return func(e *jsonEncoder, v reflect.Value) { e.object(fields, v) }
		}
	case reflect.Slice:
		if t.Elem().Kind() != reflect.Uint8 {
			element := lazyEncodeFunc(t.Elem())
			return orNull(func(e *jsonEncoder, v reflect.Value) { e.array(v.Len(), func(i int) { element()(e, v.Index(i)) }) })
		}
	case reflect.Map:
		if t.Key().Kind() == reflect.String {
			element := lazyEncodeFunc(t.Elem())
			return orNull(func(e *jsonEncoder, v reflect.Value) { e.mapping(v, element()) })
		}
	}
	return (*jsonEncoder).rare
}

func orNull(encode encodeFunc) encodeFunc {
	return func(e *jsonEncoder, v reflect.Value) {
		switch {
		case v.IsNil():
			e.data = append(e.data, "null"...)
		case e.seen != nil:
			e.once(v, encode)
		default:
			encode(e, v)
		}
	}
}

// anything needs no reflection for the content of a custom resource.
func (e *jsonEncoder) anything(v any) {
	switch v := v.(type) {
	case nil:
		e.data = append(e.data, "null"...)
		return
	case string:
		e.string(v)
		return
	case []any:
		if v != nil {
			e.array(len(v), func(i int) { e.anything(v[i]) })
			return
		}
	case map[string]any:
		if v != nil {
			keys := slices.Sorted(maps.Keys(v))
			e.members(len(keys), func(i int) string { return keys[i] }, func(i int) { e.anything(v[keys[i]]) })
			return
		}
	}
	encodeFuncOf(reflect.TypeOf(v))(e, reflect.ValueOf(v))
}

func (e *jsonEncoder) array(length int, element func(i int)) {
	e.data = append(e.data, '[')
	for i := range length {
		if i > 0 {
			e.data = append(e.data, ',')
		}
		element(i)
	}
	e.data = append(e.data, ']')
}

func (e *jsonEncoder) members(count int, name func(i int) string, content func(i int)) {
	e.data = append(e.data, '{')
	for i := range count {
		if i > 0 {
			e.data = append(e.data, ',')
		}
		e.string(name(i))
		e.data = append(e.data, ':')
		content(i)
	}
	e.data = append(e.data, '}')
}

func (e *jsonEncoder) mapping(v reflect.Value, element encodeFunc) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	e.members(len(keys), func(i int) string { return keys[i].String() }, func(i int) { element(e, v.MapIndex(keys[i])) })
}

type jsonField struct {
	opening   string // the name and a colon
	index     []int
	omitEmpty bool
	tell      int                      // the offset of a word that is zero only if the field is omitted, or -1
	isZero    func(reflect.Value) bool // nil without omitzero
	encode    func() encodeFunc
}

// jsonFields reports false for a struct to which encoding/json's finer rules apply.
func jsonFields(t reflect.Type, prefix []int, start uintptr) (fields []jsonField, plain bool) {
	for i := range t.NumField() {
		declared := t.Field(i)
		tag := declared.Tag.Get("json")
		options, index := strings.Split(tag, ","), append(slices.Clone(prefix), i)
		name, options := options[0], options[1:]
		more := []jsonField{{opening: `"` + name + `":`, index: index, omitEmpty: slices.Contains(options, "omitempty"), encode: lazyEncodeFunc(declared.Type)}}
		more[0].tell = tellOf(declared.Type, start+declared.Offset, more[0].omitEmpty)
		switch {
		case tag == "-" || !declared.IsExported() && !declared.Anonymous:
			continue
		case declared.Anonymous && name == "" && declared.Type.Kind() == reflect.Struct:
			if more, plain = jsonFields(declared.Type, index, start+declared.Offset); !plain {
				return nil, false
			}
		case name == "" || !needsNoEscape(name) || slices.Contains(options, "string"):
			return nil, false
		case slices.Contains(options, "omitzero"):
			more[0].isZero = value.OmitZeroFunc(declared.Type)
		}
		for _, field := range more {
			if slices.ContainsFunc(fields, func(other jsonField) bool { return other.opening == field.opening }) {
				return nil, false
			}
			fields = append(fields, field)
		}
	}
	return fields, true
}

// tellOf finds a pointer, or the length of a string or a slice. Most fields are empty, and looking there is ten times
// as fast as asking reflect.
func tellOf(t reflect.Type, offset uintptr, omitEmpty bool) int {
	switch kind := t.Kind(); {
	case !omitEmpty:
	case kind == reflect.Pointer || kind == reflect.Map:
		return int(offset)
	case kind == reflect.String || kind == reflect.Slice:
		return int(offset + unsafe.Sizeof(offset))
	}
	return -1
}

func (e *jsonEncoder) object(fields []jsonField, v reflect.Value) {
	separator := byte('{')
	var start unsafe.Pointer
	if v.CanAddr() {
		start = unsafe.Pointer(v.UnsafeAddr())
	}
	for i := range fields {
		field := &fields[i]
		if start != nil && field.tell >= 0 && *(*uintptr)(unsafe.Add(start, field.tell)) == 0 {
			continue
		}
		content := v.FieldByIndex(field.index)
		if field.omitEmpty && isEmpty(content) || field.isZero != nil && field.isZero(content) {
			continue
		}
		e.data, separator = append(append(e.data, separator), field.opening...), ','
		field.encode()(e, content)
	}
	if separator == '{' {
		e.data = append(e.data, '{')
	}
	e.data = append(e.data, '}')
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	case reflect.Pointer:
		return v.IsNil()
	case reflect.Struct:
		return false
	}
	return v.IsZero()
}

func (e *jsonEncoder) time(v reflect.Value) {
	if moment, _ := reflect.TypeAssert[metav1.Time](v); !moment.IsZero() {
		e.data = append(moment.UTC().AppendFormat(append(e.data, '"'), time.RFC3339), '"')
	} else {
		e.data = append(e.data, "null"...)
	}
}

func (e *jsonEncoder) fieldSet(v reflect.Value) {
	if set, _ := reflect.TypeAssert[metav1.FieldsV1](v); isPlainFieldSet(set.GetRawBytes()) {
		e.data = append(e.data, set.GetRawBytes()...)
	} else {
		e.rare(v)
	}
}

func (e *jsonEncoder) marshaler(v reflect.Value) {
	text, err := v.Interface().(json.Marshaler).MarshalJSON()
	if last := len(text) - 1; err == nil && last > 0 && text[0] == '"' && text[last] == '"' && needsNoEscape(text[1:last]) {
		e.data = append(e.data, text...)
	} else {
		e.rare(v)
	}
}

func (e *jsonEncoder) string(text string) {
	if needsNoEscape(text) {
		e.data = append(append(append(e.data, '"'), text...), '"')
	} else {
		e.rare(reflect.ValueOf(text))
	}
}

func (e *jsonEncoder) rare(v reflect.Value) {
	if v.CanAddr() {
		v = v.Addr()
	}
	text, err := json.Marshal(v.Interface())
	if e.data = append(e.data, text...); e.err == nil {
		e.err = err
	}
}
