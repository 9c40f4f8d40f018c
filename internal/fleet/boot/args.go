package boot

import (
	"slices"
	"strings"
)

// Args are the arguments of a command.
type Args []string

// With returns a copy that ends in a further flag, unless its value is empty.
func (a Args) With(name, value string) Args {
	if value == "" {
		return a
	}
	return append(slices.Clip(a), "--"+name+"="+value)
}

// Without returns a copy that lacks some flags.
func (a Args) Without(names ...string) Args {
	return slices.DeleteFunc(slices.Clone(a), func(arg string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(arg, "--"+name+"=") })
	})
}

// Values returns all that a flag was given, split at commas.
func (a Args) Values(name string) (values []string) {
	for _, arg := range a {
		if value, found := strings.CutPrefix(arg, "--"+name+"="); found {
			values = append(values, strings.Split(value, ",")...)
		}
	}
	return values
}

// Value is Values as one text.
func (a Args) Value(name string) string { return strings.Join(a.Values(name), ",") }
