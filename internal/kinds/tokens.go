package kinds

import "k8s.io/apimachinery/pkg/util/validation/field"

// TokenLifetime checks the seconds for which a service account token is asked, if there are any.
func TokenLifetime(path *field.Path, seconds *int64) field.ErrorList {
	switch {
	case seconds == nil:
	case *seconds < 600:
		return field.ErrorList{field.Invalid(path, *seconds, "may not specify a duration less than 10 minutes")}
	case *seconds > 1<<32:
		return field.ErrorList{field.Invalid(path, *seconds, "may not specify a duration larger than 2^32 seconds")}
	}
	return nil
}
