package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// WildcardList checks a list that must have members, and in which "*" must stand alone. Noun names the members.
func WildcardList[S ~string](path *field.Path, list []S, noun, ifEmpty string) field.ErrorList {
	switch {
	case len(list) == 0:
		return field.ErrorList{field.Required(path, ifEmpty)}
	case len(list) > 1 && slices.Contains(list, "*"):
		return field.ErrorList{field.Invalid(path, list, "if '*' is present, must not specify other "+noun)}
	}
	return nil
}

// Each checks every member of a list at its own index.
func Each[T any](path *field.Path, list []T, check func(*field.Path, T) field.ErrorList) field.ErrorList {
	var errs field.ErrorList
	for i, member := range list {
		errs = append(errs, check(path.Index(i), member)...)
	}
	return errs
}

// Unique refuses each repeat among the keys of a list's members. Name is the key's field, or empty if the members
// are their own keys.
func Unique[K comparable](path *field.Path, name string, keys []K) field.ErrorList {
	var errs field.ErrorList
	for i, key := range Repeats(keys) {
		at := path.Index(i)
		if name != "" {
			at = at.Child(name)
		}
		errs = append(errs, field.Duplicate(at, key))
	}
	return errs
}
