package customresource

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Native is what a custom resource that is built in has in place of a stored schema and webhooks. Every function is
// optional. Only Default may change its argument.
type Native struct {
	// Schema gives a version's schema, for a definition that has none.
	Schema func(version string) (*apiextensionsv1.JSONSchemaProps, error)
	// Convert returns an object in another version.
	Convert func(obj *unstructured.Unstructured, version string) (*unstructured.Unstructured, error)
	// Default follows the schema's defaults.
	Default func(obj *unstructured.Unstructured)
	// Validate sees only objects that fit the schema. On create, old is nil.
	Validate func(obj, old *unstructured.Unstructured) field.ErrorList
	Warn     func(obj *unstructured.Unstructured) []string
}

func (n Native) around(rules kinds.Rules[custom]) kinds.Rules[custom] {
	validate, warn := rules.Validate, rules.Warn
	if n.Validate != nil {
		rules.Validate = func(r *kinds.Request, obj, old custom) field.ErrorList {
			if errs := validate(r, obj, old); len(errs) > 0 {
				return errs
			}
			return n.Validate(obj, old)
		}
	}
	if n.Warn != nil {
		rules.Warn = func(r *kinds.Request, obj, old custom) []string { return append(warn(r, obj, old), n.Warn(obj)...) }
	}
	return rules
}
