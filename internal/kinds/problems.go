package kinds

import (
	"math"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Problems collects field errors, for kinds with many rules. The zero value is empty.
type Problems struct {
	Errors field.ErrorList
}

// Add records errors.
func (p *Problems) Add(errs ...*field.Error) { p.Errors = append(p.Errors, errs...) }

// Invalid records one error for each message, and so none for a check that passed.
func (p *Problems) Invalid(path *field.Path, value any, messages ...string) {
	p.Add(Invalid(path, value, messages)...)
}

// Missing records that a required field is not set.
func (p *Problems) Missing(path *field.Path, detail string) { p.Add(field.Required(path, detail)) }

// Forbid records that a field may not be set.
func (p *Problems) Forbid(path *field.Path, detail string) { p.Add(field.Forbidden(path, detail)) }

// Require refuses an empty value, and reports whether there is one.
func (p *Problems) Require(path *field.Path, value string) bool {
	if value == "" {
		p.Missing(path, "")
	}
	return value != ""
}

// RequireValid refuses an empty value, and one that check finds fault with.
func (p *Problems) RequireValid(path *field.Path, value string, check func(string) []string) {
	if p.Require(path, value) {
		p.Invalid(path, value, check(value)...)
	}
}

// EmptyOrValid refuses a value that is set and that check finds fault with.
func (p *Problems) EmptyOrValid(path *field.Path, value string, check func(string) []string) {
	if value != "" {
		p.Invalid(path, value, check(value)...)
	}
}

// Between refuses a number outside an inclusive range.
func (p *Problems) Between(path *field.Path, value int64, low, high int32) {
	if value < int64(low) || value > int64(high) {
		p.Invalid(path, value, validation.InclusiveRangeError(int(low), int(high)))
	}
}

// ID refuses a user or group id that is set and out of range.
func (p *Problems) ID(path *field.Path, id *int64) {
	if id != nil {
		p.Between(path, *id, 0, math.MaxInt32)
	}
}

// Immutable refuses a change.
func (p *Problems) Immutable(path *field.Path, value, old any) {
	if !apiequality.Semantic.DeepEqual(value, old) {
		p.Invalid(path, value, apivalidation.FieldImmutableErrorMsg)
	}
}

// NotNegative refuses a number that is set and below zero.
func NotNegative[N int32 | int64](path *field.Path, value *N) field.ErrorList {
	if value == nil {
		return nil
	}
	return apivalidation.ValidateNonnegativeField(int64(*value), path)
}

// RequireOneOf is OneOf that reports an empty value as missing.
func RequireOneOf[S ~string](path *field.Path, value S, supported ...S) field.ErrorList {
	if value == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	return OneOf(path, value, supported...)
}

// NilOrOneOf is OneOf for an optional field.
func NilOrOneOf[S ~string](path *field.Path, value *S, supported ...S) field.ErrorList {
	if value == nil {
		return nil
	}
	return OneOf(path, *value, supported...)
}
