package kinds

import (
	"slices"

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
