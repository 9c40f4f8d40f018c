package release

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// sweeper finds certain fields in typed objects.
type sweeper struct {
	// judge says whether a struct's field is sought, and which gate it belongs to, if any.
	judge func(holder reflect.Type, name string) (gate string, sought bool)
	plans sync.Map // reflect.Type to *sweep, made on first use
}

// visitor is told of a sought field that is set, and returns whether to clear it.
type visitor func(path *field.Path, gate string) bool

func (s *sweeper) visit(obj runtime.Object, visit visitor) {
	value := reflect.ValueOf(obj)
	plan, planned := s.plans.Load(value.Type())
	if !planned {
		plan, _ = s.plans.LoadOrStore(value.Type(), s.plan(value.Type()))
	}
	// Nearly every object has none, so the first pass builds no paths.
	if plan.(*sweep).run(value, nil, nil) {
		plan.(*sweep).run(value, nil, visit)
	}
}

// sweep lists the fields of a struct that are sought, or that lead to some that are.
type sweep struct {
	fields []sweptField
	useful bool
}

type sweptField struct {
	name  string
	index []int
	gate  string
	into  *sweep // nil if the field itself is sought
}

func (s *sweeper) plan(root reflect.Type) *sweep {
	plans := map[reflect.Type]*sweep{}
	plan := s.planType(root, plans)
	// Types can be recursive, so usefulness spreads until it settles.
	useless := func(f sweptField) bool { return f.into != nil && !f.into.useful }
	for changed := true; changed; {
		changed = false
		for _, s := range plans {
			if !s.useful && slices.ContainsFunc(s.fields, func(f sweptField) bool { return !useless(f) }) {
				s.useful, changed = true, true
			}
		}
	}
	for _, s := range plans {
		s.fields = slices.Clone(slices.DeleteFunc(s.fields, useless))
	}
	return plan
}

func (s *sweeper) planType(t reflect.Type, plans map[reflect.Type]*sweep) *sweep {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if plan := plans[t]; plan != nil {
		return plan
	}
	plan := &sweep{}
	plans[t] = plan
	if t.Kind() != reflect.Struct {
		return plan
	}
	eachJSONField(t, nil, func(name string, index []int, fieldType reflect.Type) {
		gate, sought := s.judge(t, name)
		f := sweptField{name: name, index: index, gate: gate}
		if !sought {
			f.into = s.planType(fieldType, plans)
		}
		plan.fields = append(plan.fields, f)
	})
	return plan
}

// eachJSONField visits a struct's fields, and those of the structs that it inlines.
func eachJSONField(t reflect.Type, prefix []int, visit func(name string, index []int, fieldType reflect.Type)) {
	for i := range t.NumField() {
		f, index := t.Field(i), append(slices.Clip(prefix), i)
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			eachJSONField(f.Type, index, visit)
		case name != "" && name != "-":
			visit(name, index, f.Type)
		}
	}
}

// run reports whether value holds a sought field or, given a visitor, whether that had one cleared.
func (s *sweep) run(value reflect.Value, path *field.Path, visit visitor) (found bool) {
	switch value.Kind() {
	case reflect.Pointer:
		return !value.IsNil() && s.run(value.Elem(), path, visit)
	case reflect.Slice:
		for i := range value.Len() {
			var at *field.Path
			if visit != nil {
				at = path.Index(i)
			}
			found = s.run(value.Index(i), at, visit) || found
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			element := reflect.New(value.Type().Elem()).Elem()
			element.Set(value.MapIndex(key))
			if s.run(element, path.Child(key.String()), visit) {
				if found = true; visit != nil {
					value.SetMapIndex(key, element)
				}
			}
		}
	case reflect.Struct:
		for _, f := range s.fields {
			found = f.run(value.FieldByIndex(f.index), path, visit) || found
		}
	}
	return found
}

func (f sweptField) run(value reflect.Value, path *field.Path, visit visitor) bool {
	if visit != nil {
		path = path.Child(f.name)
	}
	if f.into != nil {
		return f.into.run(value, path, visit)
	}
	if value.IsZero() {
		return false
	}
	if visit == nil {
		return true
	}
	cleared := visit(path, f.gate)
	if cleared {
		value.SetZero()
	}
	return cleared
}
