package kinds

import (
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// View defines a second served version of the objects of stored. The spec gives what differs by version: Info,
// Default and Fields. Rules, subresources, generation, allocations and columns are those of stored, applied
// through the two conversions, which must lose nothing and must not change their arguments.
func View[T, S Object](spec Spec[T], stored *Kind, toStored func(T) S, fromStored func(S) T) *Kind {
	to := func(obj Object) Object {
		if obj == nil {
			return nil
		}
		return toStored(obj.(T))
	}
	from := func(obj Object) Object { return fromStored(obj.(S)) }

	view := Define(spec)
	view.Storage = &Storage{
		Resource: stored.GroupResource(),
		Kind:     stored.GroupVersionKind(),
		To:       func(obj Object) (Object, error) { return to(obj), nil },
		From: func(objects []Object) ([]Object, error) {
			served := make([]Object, len(objects))
			for i, obj := range objects {
				served[i] = from(obj)
			}
			return served, nil
		},
	}
	view.Rules = viewRules(stored.Rules, to, from)
	for name, rules := range stored.Subresources {
		view.Subresources[name] = viewRules(rules, to, from)
	}
	if stored.SpecChanged != nil {
		view.SpecChanged = func(obj, old Object) bool { return stored.SpecChanged(to(obj), to(old)) }
	}
	if stored.Allocations != nil {
		view.Allocations = func(obj Object) []string { return stored.Allocations(to(obj)) }
		view.Allocate = func(r *Request, obj, old Object) error {
			allocated := to(obj)
			err := stored.Allocate(r, allocated, to(old))
			overwrite(obj, from(allocated))
			return err
		}
	}
	view.Columns = nil
	for _, column := range stored.Columns {
		cell := column.Cell
		column.Cell = func(obj Object, now time.Time) any { return cell(to(obj), now) }
		view.Columns = append(view.Columns, column)
	}
	return view
}

func viewRules(stored Rules[Object], to, from func(Object) Object) Rules[Object] {
	rules := Rules[Object]{Verbs: stored.Verbs, ReadOnly: stored.ReadOnly}
	rules.Prepare = func(r *Request, obj, old Object) {
		prepared, previous := to(obj), to(old)
		if previous != nil {
			// A version may carry part of a read-only field elsewhere, such as in an annotation.
			KeepReadOnly(stored.ReadOnly, prepared, previous)
		}
		if stored.Prepare != nil {
			stored.Prepare(r, prepared, previous)
		}
		overwrite(obj, from(prepared))
	}
	if stored.Validate != nil {
		rules.Validate = func(r *Request, obj, old Object) field.ErrorList { return stored.Validate(r, to(obj), to(old)) }
	}
	if stored.Warn != nil {
		rules.Warn = func(r *Request, obj, old Object) []string { return stored.Warn(r, to(obj), to(old)) }
	}
	return rules
}

func overwrite(obj, with Object) { reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(with).Elem()) }

// Map converts each element of a list. A nil list stays nil.
func Map[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}
