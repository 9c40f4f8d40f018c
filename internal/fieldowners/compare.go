package fieldowners

import (
	"reflect"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// comparison finds the fields in which two versions of an object differ. The zero reflect.Value is an absent field.
type comparison struct {
	schema           *schema.Schema
	path             fieldpath.Path
	written, removed *fieldpath.Set
	unusual          bool // the result is void
}

type form int

const (
	absent form = iota
	null
	scalar
	list
	mapping
	opaque // encodes itself
)

// side is one version of a field.
type side struct {
	reflect.Value
	form form
}

func sideOf(v reflect.Value) side {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		if v.IsNil() {
			return side{form: null}
		}
		v = v.Elem()
	}
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
		return side{}
	case v.Type().PkgPath() != "" && value.TypeReflectEntryOf(v.Type()).CanConvertToUnstructured():
		return side{v, opaque}
	case (kind == reflect.Map || kind == reflect.Slice) && v.IsNil():
		return side{form: null}
	case kind == reflect.Map || kind == reflect.Struct:
		return side{v, mapping}
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		return side{v, list}
	}
	return side{v, scalar}
}

func (s side) hasContent() bool { return s.form > null }

// descend compares one field or item.
func (c *comparison) descend(step fieldpath.PathElement, of schema.TypeRef, before, after reflect.Value) {
	c.path = append(c.path, step)
	c.compare(of, sideOf(before), sideOf(after))
	c.path = c.path[:len(c.path)-1]
}

func (c *comparison) compare(of schema.TypeRef, before, after side) {
	if before.form == after.form && before.form != mapping && identical(before, after) {
		return
	}
	atom, known := c.schema.Resolve(of)
	if !known || !fits(atom, before) || !fits(atom, after) || before.hasContent() && after.hasContent() && before.form != after.form {
		c.unusual = true
		return
	}
	parts := 0
	switch form := max(before.form, after.form); {
	case form == mapping && atom.Map.ElementRelationship != schema.Atomic:
		parts = c.compareFields(atom.Map, before, after)
	case form == list && atom.List.ElementRelationship != schema.Atomic:
		parts = c.compareItems(atom.List, before, after)
	}
	switch {
	case after.form == absent:
		c.removed.Insert(c.path)
	case before.form == absent, parts == 0 && !identical(before, after) && !value.Equals(encoded(before), encoded(after)):
		c.written.Insert(c.path)
	}
}

func fits(atom schema.Atom, s side) bool {
	switch s.form {
	case mapping:
		return atom.Map != nil
	case list:
		return atom.List != nil
	case opaque:
		return atom.Scalar != nil && atom.Map == nil && atom.List == nil
	case scalar:
		return atom.Scalar != nil && (*atom.Scalar == schema.Untyped || *atom.Scalar == scalarType(s.Value))
	}
	return true
}

func scalarType(v reflect.Value) schema.Scalar {
	switch v.Kind() {
	case reflect.Bool:
		return schema.Boolean
	case reflect.String, reflect.Slice:
		return schema.String
	}
	return schema.Numeric
}

// identical may be false of values that are encoded alike.
func identical(a, b side) bool {
	switch {
	case !a.hasContent() || !b.hasContent():
		return a.form == b.form
	case a.form == scalar && a.Kind() != reflect.Slice:
		return a.Equal(b.Value)
	case a.CanAddr() && b.CanAddr():
		return reflect.DeepEqual(a.Addr().Interface(), b.Addr().Interface()) // spares two copies
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

func encoded(s side) value.Value {
	if !s.hasContent() {
		return value.NewValueInterface(nil)
	}
	pointer := reflect.New(s.Type())
	pointer.Elem().Set(s.Value)
	v, err := value.NewValueReflect(pointer.Interface())
	if err != nil {
		return value.NewValueInterface(nil) // the write fails when the object is stored
	}
	return v
}

// compareFields returns the number of fields that either side has.
func (c *comparison) compareFields(of *schema.Map, before, after side) (count int) {
	visit := func(name *string, before, after reflect.Value) {
		field, declared := of.FindField(*name)
		if count++; !declared {
			field.Type = of.ElementType
		}
		c.unusual = c.unusual || field.Type == schema.TypeRef{}
		c.descend(fieldpath.PathElement{FieldName: name}, field.Type, before, after)
	}
	some := after
	if !some.hasContent() {
		some = before
	}
	if some.Kind() == reflect.Struct {
		for _, field := range value.TypeReflectEntryOf(some.Type()).OrderedFields() {
			if b, a := before.field(field), after.field(field); b.IsValid() || a.IsValid() {
				visit(&field.JsonName, b, a)
			}
		}
		return count
	}
	if after.hasContent() {
		for key, a := range after.Seq2() {
			visit(new(key.String()), before.entry(key), a)
		}
	}
	if before.hasContent() {
		for key, b := range before.Seq2() {
			if !after.entry(key).IsValid() {
				visit(new(key.String()), b, reflect.Value{})
			}
		}
	}
	return count
}

func (s side) field(field *value.FieldCacheEntry) reflect.Value {
	if s.hasContent() {
		if v := field.GetFrom(s.Value); !field.CanOmit(v) {
			return v
		}
	}
	return reflect.Value{}
}

func (s side) entry(key reflect.Value) reflect.Value {
	if !s.hasContent() {
		return reflect.Value{}
	}
	return s.MapIndex(key)
}

// item is the two versions of one element of a list.
type item struct {
	key      fieldpath.PathElement
	versions [2]reflect.Value
}

// compareItems returns the number of items that either side has.
func (c *comparison) compareItems(of *schema.List, before, after side) int {
	var items []item // in the order of their keys
	for version, s := range []side{before, after} {
		for i := 0; s.hasContent() && i < s.Len(); i++ {
			key, valid := c.keyOf(of, sideOf(s.Index(i)))
			if !valid {
				c.unusual = true
				return 0
			}
			at, found := slices.BinarySearchFunc(items, key, func(i item, key fieldpath.PathElement) int { return i.key.Compare(key) })
			if !found {
				items = slices.Insert(items, at, item{key: key})
			}
			c.unusual = c.unusual || items[at].versions[version].IsValid() // a repeated key
			items[at].versions[version] = s.Index(i)
		}
	}
	for _, i := range items {
		c.descend(i.key, of.ElementType, i.versions[0], i.versions[1])
	}
	return len(items)
}

func (c *comparison) keyOf(of *schema.List, element side) (_ fieldpath.PathElement, valid bool) {
	if of.ElementRelationship != schema.Associative {
		return fieldpath.PathElement{}, false
	}
	if len(of.Keys) == 0 {
		v, valid := keyValue(element)
		return fieldpath.PathElement{Value: &v}, valid
	}
	atom, known := c.schema.Resolve(of.ElementType)
	if !known || atom.Map == nil || element.form != mapping {
		return fieldpath.PathElement{}, false
	}
	key := make(value.FieldList, len(of.Keys))
	for i, name := range of.Keys {
		part := element.named(name)
		if part.form == absent {
			declared, _ := atom.FindField(name)
			part = sideOf(reflect.ValueOf(declared.Default))
		}
		key[i].Name = name
		if key[i].Value, valid = keyValue(part); !valid {
			return fieldpath.PathElement{}, false
		}
	}
	key.Sort()
	return fieldpath.PathElement{Key: &key}, true
}

func (s side) named(name string) side {
	if s.Kind() == reflect.Map {
		return sideOf(s.MapIndex(reflect.ValueOf(name).Convert(s.Type().Key())))
	}
	if field := value.TypeReflectEntryOf(s.Type()).Fields()[name]; field != nil {
		return sideOf(s.field(field))
	}
	return side{}
}

func keyValue(s side) (_ value.Value, valid bool) {
	switch {
	case s.form != scalar:
	case s.Kind() == reflect.String:
		return value.NewValueInterface(s.String()), true
	case s.CanInt():
		return value.NewValueInterface(s.Int()), true
	}
	return nil, false
}
