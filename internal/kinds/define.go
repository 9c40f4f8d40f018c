package kinds

import (
	"cmp"
	"reflect"
	"strings"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Define turns a typed Spec into a Kind, and fills in what the Spec left to defaults.
func Define[T Object](spec Spec[T]) *Kind {
	kind := &Kind{
		Info:          spec.Info,
		Rules:         eraseRules(spec.Rules),
		Subresources:  map[string]Rules[Object]{},
		Allocations:   eraseReader(spec.Allocations),
		CheckDelete:   eraseReader(spec.CheckDelete),
		Held:          eraseReader(spec.Held),
		RowConditions: eraseReader(spec.RowConditions),
		Allocate:      eraseStep(spec.Allocate),
		Fields:        map[string]func(Object) string{},
	}
	fillInfo(kind)
	kind.New = func() Object { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(Object) }
	if spec.New != nil {
		kind.New = func() Object { return spec.New() }
	}
	if spec.Default != nil {
		kind.Default = func(r *release.Release, obj Object) { spec.Default(r, obj.(T)) }
	}
	for name, rules := range spec.Subresources {
		if rules.Verbs == nil {
			rules.Verbs = []string{"get", "patch", "update"}
		}
		kind.Subresources[name] = eraseRules(rules)
	}
	if scale := spec.Scale; scale != nil {
		kind.Scale = &Scale[Object]{
			Get:         func(obj Object) (int32, int32, string, error) { return scale.Get(obj.(T)) },
			Set:         func(obj Object, wanted int32) error { return scale.Set(obj.(T), wanted) },
			CheckRead:   eraseReader(scale.CheckRead),
			ReplicasKey: scale.ReplicasKey,
		}
	}
	if spec.SpecChanged != nil {
		kind.SpecChanged = func(obj, old Object) bool { return spec.SpecChanged(obj.(T), old.(T)) }
	}
	if spec.GracePeriod != nil {
		kind.GracePeriod = func(obj Object, requested *int64) int64 { return spec.GracePeriod(obj.(T), requested) }
	}
	if spec.BeginDelete != nil {
		kind.BeginDelete = func(r *Request, obj Object) { spec.BeginDelete(r, obj.(T)) }
	}
	if spec.Prune != nil {
		kind.Prune = func(obj Object) ([]string, error) { return spec.Prune(obj.(T)) }
	}
	if spec.Columns == nil {
		spec.Columns = []Column[T]{NameColumn[T](), CreatedAtColumn[T]()}
	}
	for _, c := range spec.Columns {
		kind.Columns = append(kind.Columns, Column[Object]{
			Name: c.Name, Type: cmp.Or(c.Type, "string"), Format: c.Format, Priority: c.Priority, Description: c.Description, Minors: c.Minors,
			Cell: func(obj Object, now time.Time) any { return c.Cell(obj.(T), now) },
		})
	}
	for name, value := range spec.Fields {
		kind.Fields[name] = eraseReader(value)
	}
	return kind
}

func fillInfo(kind *Kind) {
	kind.ListName = cmp.Or(kind.ListName, kind.Name+"List")
	kind.Singular = cmp.Or(kind.Singular, strings.ToLower(kind.Name))
	if kind.ValidName == nil {
		kind.ValidName = apivalidation.NameIsDNSSubdomain
	}
	switch {
	case kind.Verbs != nil:
	case kind.Transient:
		kind.Verbs = []string{"create"}
	default:
		kind.Verbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
	}
}

// SpecDiffers is the usual SpecChanged: it compares the objects' Spec fields.
func SpecDiffers[T Object](obj, old T) bool {
	spec := func(o T) any { return reflect.ValueOf(o).Elem().FieldByName("Spec").Addr().Interface() }
	return !apiequality.Semantic.DeepEqual(spec(obj), spec(old))
}

// typed gives the nil T for a nil Object.
func typed[T Object](obj Object) T {
	t, _ := obj.(T)
	return t
}

func eraseRules[T Object](rules Rules[T]) Rules[Object] {
	erased := Rules[Object]{
		Verbs:    rules.Verbs,
		ReadOnly: rules.ReadOnly,
		Validate: eraseStep[T, field.ErrorList](rules.Validate),
		Warn:     eraseStep[T, []string](rules.Warn),
	}
	if rules.Prepare != nil {
		erased.Prepare = func(r *Request, obj, old Object) { rules.Prepare(r, obj.(T), typed[T](old)) }
	}
	return erased
}

func eraseStep[T Object, R any](step func(*Request, T, T) R) func(*Request, Object, Object) R {
	if step == nil {
		return nil
	}
	return func(r *Request, obj, old Object) R { return step(r, obj.(T), typed[T](old)) }
}

func eraseReader[T Object, R any](read func(T) R) func(Object) R {
	if read == nil {
		return nil
	}
	return func(obj Object) R { return read(obj.(T)) }
}
