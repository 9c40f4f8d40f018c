package kinds

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Version is a View that differs from stored only in its version and its Go type. setDefaults may be nil.
func Version[T, S Object](stored *Kind, version schema.GroupVersion, toStored func(T) S, fromStored func(S) T, setDefaults func(*release.Release, T)) *Kind {
	spec := Spec[T]{Info: stored.Info, Default: setDefaults, Fields: map[string]func(T) string{}}
	spec.GroupVersion, spec.Deprecation, spec.RemovedIn = version, "", ""
	for name, value := range stored.Fields {
		spec.Fields[name] = func(obj T) string { return value(toStored(obj)) }
	}
	return View(spec, stored, toStored, fromStored)
}

// Twin is a Version whose type T has the protobuf form of the stored type S. It has no defaults.
func Twin[T, S Object](stored *Kind, version schema.GroupVersion) *Kind {
	return Version(stored, version, Recode[S, T], Recode[T, S], nil)
}

// Recode converts an object to a type with the same protobuf form. The result shares nothing with it.
func Recode[To, From Object](obj From) To {
	converted := reflect.New(reflect.TypeFor[To]().Elem()).Interface()
	data, err := any(obj).(codec.Message).Marshal()
	if err == nil {
		err = converted.(codec.Message).Unmarshal(data)
	}
	if err != nil {
		panic(fmt.Sprintf("%T and %T do not have one protobuf form: %v", obj, converted, err))
	}
	return converted.(To)
}

// Deprecate gives a kind the usual warning from one minor version on. The successor may be empty.
func Deprecate(kind *Kind, since, removedIn int, successor string) *Kind {
	kind.DeprecatedIn, kind.RemovedIn = since, fmt.Sprintf("1.%d", removedIn)
	kind.Deprecation = fmt.Sprintf("%s %s is deprecated in v1.%d+, unavailable in v%s+", kind.GroupVersion, kind.Name, since, kind.RemovedIn)
	if successor != "" {
		kind.Deprecation += fmt.Sprintf("; use %s/%s %s", kind.GroupVersion.Group, successor, kind.Name)
	}
	return kind
}
