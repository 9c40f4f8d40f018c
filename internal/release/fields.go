package release

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// DropUnknownFields clears the fields of a typed object that this version does not have, and returns their paths,
// such as spec.containers[0].restartPolicyRules.
func (r *Release) DropUnknownFields(obj runtime.Object) []string {
	value := reflect.ValueOf(obj)
	plan, planned := r.sweeps.Load(value.Type())
	if !planned {
		plan, _ = r.sweeps.LoadOrStore(value.Type(), planSweep(value.Type(), r.version.laterFields))
	}
	// Nearly every object has nothing to drop, so the first pass builds no paths.
	if !plan.(*sweep).run(value, nil, nil) {
		return nil
	}
	var dropped []string
	plan.(*sweep).run(value, nil, &dropped)
	slices.Sort(dropped)
	return dropped
}

// sweep lists the fields of a struct that are unknown, or that lead to some that are.
type sweep struct {
	fields []sweptField
	useful bool
}

type sweptField struct {
	name  string
	index []int
	into  *sweep // nil if the field itself is unknown
}

func planSweep(root reflect.Type, later map[string][]string) *sweep {
	plans := map[reflect.Type]*sweep{}
	plan := planType(root, later, plans)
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

func planType(t reflect.Type, later map[string][]string, plans map[reflect.Type]*sweep) *sweep {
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
	unknown := later[t.PkgPath()+"."+t.Name()]
	eachJSONField(t, nil, func(name string, index []int, fieldType reflect.Type) {
		f := sweptField{name: name, index: index}
		if !slices.Contains(unknown, name) {
			f.into = planType(fieldType, later, plans)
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

// run reports whether value holds an unknown field. Given dropped, it also clears each and records its path.
func (s *sweep) run(value reflect.Value, path *field.Path, dropped *[]string) (found bool) {
	switch value.Kind() {
	case reflect.Pointer:
		return !value.IsNil() && s.run(value.Elem(), path, dropped)
	case reflect.Slice:
		for i := range value.Len() {
			var at *field.Path
			if dropped != nil {
				at = path.Index(i)
			}
			found = s.run(value.Index(i), at, dropped) || found
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			element := reflect.New(value.Type().Elem()).Elem()
			element.Set(value.MapIndex(key))
			if s.run(element, path.Child(key.String()), dropped) {
				found = true
				value.SetMapIndex(key, element)
			}
		}
	case reflect.Struct:
		for _, f := range s.fields {
			found = f.run(value.FieldByIndex(f.index), path, dropped) || found
		}
	}
	return found
}

func (f sweptField) run(value reflect.Value, path *field.Path, dropped *[]string) bool {
	if dropped != nil {
		path = path.Child(f.name)
	}
	if f.into != nil {
		return f.into.run(value, path, dropped)
	}
	if value.IsZero() {
		return false
	}
	if dropped != nil {
		*dropped = append(*dropped, path.String())
		value.SetZero()
	}
	return true
}
