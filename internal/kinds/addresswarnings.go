package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// WarnIP points out a spelling of an address that is not the standard one, as Kubernetes does from 1.33.
func WarnIP(path *field.Path, text string) []string {
	return Map(validation.GetWarningsForIP(path, text), asYetValid)
}

// WarnCIDR is WarnIP for a range.
func WarnCIDR(path *field.Path, text string) []string {
	return Map(validation.GetWarningsForCIDR(path, text), asYetValid)
}

// asYetValid undoes the library's wording, which is that of a release that refuses such spellings.
func asYetValid(warning string) string {
	return strings.Replace(warning, " is invalid: use ", " will be considered invalid in a future Kubernetes release: use ", 1)
}
