package customresource

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"
)

// The libraries word some errors as later releases do. Operators' tests match on them, so they are put back.

// showTypeForValue words a broken rule as Kubernetes 1.32 does, with the type of the value that the rule is on.
func showTypeForValue(err *field.Error, root *structural.Structural) {
	_, composite := err.BadValue.(field.OmitValueType)
	switch at := shapeAt(root, err.Field); {
	case at != nil && len(at.XValidations) > 0 && composite == (at.Type == "object" || at.Type == "array"):
		err.BadValue = at.Type
	case composite: // the rule's fieldPath points below it
		err.BadValue = "object"
	}
}

// shapeAt follows a path such as spec.ports[0].name. It gives nil if the path leaves the schema.
func shapeAt(shape *structural.Structural, path string) *structural.Structural {
	for _, step := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		property, declared := shape.Properties[step]
		switch {
		case declared:
			shape = &property
		case shape.Items != nil:
			shape = shape.Items
		case shape.AdditionalProperties != nil && shape.AdditionalProperties.Structural != nil:
			shape = shape.AdditionalProperties.Structural
		default:
			return nil
		}
	}
	return shape
}

// rewordForgiven does the same for the warnings about broken rules that ratcheting forgives, which come as text.
func rewordForgiven(ctx context.Context, root *structural.Structural) context.Context {
	return warning.WithWarningRecorder(ctx, forgivenRecorder{ctx, root})
}

type forgivenRecorder struct {
	ctx  context.Context
	root *structural.Structural
}

func (r forgivenRecorder) AddWarning(agent, text string) {
	path, detail, invalid := strings.Cut(text, ": Invalid value: ")
	if at := shapeAt(r.root, path); invalid && at != nil && len(at.XValidations) > 0 {
		if at.Type != "object" && at.Type != "array" {
			value, _ := strconv.QuotedPrefix(detail) // empty for a number or a boolean
			_, detail, _ = strings.Cut(detail[len(value):], ": ")
		}
		text = fmt.Sprintf("%s: Invalid value: %q: %s", path, at.Type, detail)
	}
	warning.AddWarning(r.ctx, agent, text)
}

func explainMissingType(errs field.ErrorList) field.ErrorList {
	for _, err := range errs {
		if err.Type == field.ErrorTypeRequired && (strings.HasSuffix(err.Field, ".kind") || strings.HasSuffix(err.Field, ".apiVersion")) &&
			!strings.Contains(err.Field, ".ownerReferences") {
			err.Detail = "must not be empty"
		}
	}
	return errs
}
