package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Invalid turns the messages of one of apimachinery's Is… checks into field errors.
func Invalid(path *field.Path, value any, messages []string) field.ErrorList {
	var errs field.ErrorList
	for _, message := range messages {
		errs = append(errs, field.Invalid(path, value, message))
	}
	return errs
}

// OneOf refuses a value that is not among the supported ones.
func OneOf[S ~string](path *field.Path, value S, supported ...S) field.ErrorList {
	if slices.Contains(supported, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, supported)}
}

// Required refuses an empty string.
func Required(path *field.Path, value string) field.ErrorList {
	if value != "" {
		return nil
	}
	return field.ErrorList{field.Required(path, "")}
}

// RewordOwnerErrors gives apimachinery's errors about owner references the type, path and text that they have in
// Kubernetes 1.32.
func RewordOwnerErrors(errs field.ErrorList) {
	const owners = "ownerReferences"
	for _, err := range errs {
		parent, element, found := strings.Cut(err.Field, owners+"[")
		if !found {
			continue
		}
		_, child, _ := strings.Cut(element, "]")
		if err.Field = parent + owners + child; child == "" {
			continue
		}
		if err.Type == field.ErrorTypeRequired {
			err.Type, err.BadValue = field.ErrorTypeInvalid, ""
		}
		err.Detail = strings.Replace(child[1:], "apiVersion", "version", 1) + " must not be empty"
	}
}
