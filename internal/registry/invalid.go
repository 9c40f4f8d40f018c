package registry

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxCauses bounds a refusal, whose message takes time quadratic in their number.
const maxCauses = 1000

// Invalid is the 422 error, in the words of Kubernetes 1.32, which people match on. The current apimachinery shows
// refused values as JSON, and has reworded some messages.
func Invalid(kind schema.GroupKind, name string, errs field.ErrorList) error {
	errs = errs[:min(len(errs), maxCauses)]
	for _, err := range errs {
		err.Detail = strings.Replace(err.Detail, "a valid label key must", "a qualified name must", 1)
		if limit, found := strings.CutSuffix(err.Detail, " bytes"); found && strings.Contains(limit, "must be no more than ") {
			err.Detail = limit + " characters"
		}
		if _, omitted := err.BadValue.(field.OmitValueType); !omitted {
			err.BadValue = inGoSyntax(err.BadValue)
		}
	}
	return apierrors.NewInvalid(kind, name, errs)
}

func inGoSyntax(value any) any {
	if pointer := reflect.ValueOf(value); pointer.Kind() == reflect.Pointer {
		if value = nil; !pointer.IsNil() {
			value = pointer.Elem().Interface()
		}
	}
	switch value := value.(type) {
	case nil:
		return "null"
	case string, bool, int32, int64, float32, float64:
		return value
	case fmt.Stringer:
		return verbatim(value.String())
	}
	return verbatim(fmt.Sprintf("%#v", value))
}

// verbatim refuses to be JSON, which makes a field error print it as it is.
type verbatim string

func (verbatim) MarshalJSON() ([]byte, error) { return nil, errors.ErrUnsupported }
func (v verbatim) String() string             { return string(v) }
