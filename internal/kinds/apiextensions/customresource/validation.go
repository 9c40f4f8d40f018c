package customresource

import (
	"fmt"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	schemacel "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

type validators struct {
	shape         *structural.Structural
	whole, status validation.SchemaValidator // status is nil if the schema has none
	rules         *schemacel.Validator       // nil if there are none
}

func (v *version) newValidators() (*validators, error) {
	shape, err := v.shape()
	if err != nil {
		return nil, err
	}
	props, err := v.unpack()
	if err != nil {
		return nil, err
	}
	whole, converted, err := validation.NewSchemaValidatorForVersion(props, utilversion.MajorMinor(1, uint(v.resource.Release.Minor()-1)))
	if err != nil {
		return nil, err
	}
	built := &validators{shape: shape, whole: whole, rules: schemacel.NewValidator(shape, true, celconfig.PerCallLimit)}
	if status, declared := converted.Properties["status"]; declared {
		built.status = validation.NewSchemaValidatorFromOpenAPI(&status)
	}
	return built, nil
}

// check is one write's validation.
type check struct {
	*validators
	request  *kinds.Request
	obj, old custom
	// unchanged pairs the parts of obj with those of old, whose errors are forgiven where they are the same. It is
	// nil if nothing is to be forgiven.
	unchanged *common.CorrelatedObject
}

func (v *version) newCheck(r *kinds.Request, obj, old custom) (*check, field.ErrorList) {
	built, err := v.validators()
	if err != nil {
		return nil, field.ErrorList{field.InternalError(nil, err)}
	}
	c := &check{validators: built, request: r, obj: obj, old: old}
	if old != nil && r.Enabled("CRDValidationRatcheting") {
		c.unchanged = common.NewCorrelatedObject(obj.Object, old.Object, &model.Structural{Structural: built.shape})
	}
	return c, nil
}

func (v *version) validate(r *kinds.Request, obj, old custom) field.ErrorList {
	if kind := v.resource.Names.Kind; obj.GetKind() != kind {
		return field.ErrorList{field.Invalid(field.NewPath("kind"), obj.GetKind(), "must be "+kind)}
	}
	c, errs := v.newCheck(r, obj, old)
	if c == nil {
		return errs
	}
	errs = checkValues(nil, obj.Object, c.whole, c.unchanged)
	errs = append(errs, v.validateWantedScale(obj)...)
	errs = append(errs, v.validateCurrentScale(obj)...)
	errs = append(errs, explainMissingType(objectmeta.Validate(r.Context, nil, obj.Object, c.shape, false))...)
	return c.finish(errs)
}

func (v *version) validateStatus(r *kinds.Request, obj, old custom) field.ErrorList {
	c, errs := v.newCheck(r, obj, old)
	if c == nil {
		return errs
	}
	if status, set := obj.Object["status"]; set && c.status != nil {
		errs = checkValues(field.NewPath("status"), status, c.status, c.unchanged.Key("status"))
	}
	return c.finish(append(errs, v.validateCurrentScale(obj)...))
}

func checkValues(path *field.Path, value any, validator validation.SchemaValidator, unchanged *common.CorrelatedObject) field.ErrorList {
	if unchanged == nil {
		return validation.ValidateCustomResource(path, value, validator)
	}
	return validation.ValidateCustomResourceUpdate(path, value, unchanged.OldValue, validator, validation.WithRatcheting(unchanged))
}

// finish adds the errors of list types and of CEL rules to those found so far.
func (c *check) finish(errs field.ErrorList) field.ErrorList {
	repeats := listtype.ValidateListSetsAndMaps(nil, c.shape, c.obj.Object)
	if len(repeats) > 0 && (c.old == nil || len(listtype.ValidateListSetsAndMaps(nil, c.shape, c.old.Object)) == 0) {
		errs = append(errs, repeats...)
	}
	if c.rules == nil {
		return errs
	}
	if slices.ContainsFunc(errs, blocksRules) {
		return append(errs, field.Invalid(nil, "null",
			"some validation rules were not checked because the object was invalid; correct the existing errors to complete validation"))
	}
	var old any
	var options []schemacel.Option
	if c.old != nil {
		old = c.old.Object
	}
	if c.unchanged != nil {
		options = append(options, schemacel.WithRatcheting(c.unchanged))
	}
	broken, _ := c.rules.Validate(rewordForgiven(c.request.Context, c.shape), nil, c.shape, c.obj.Object, old, celconfig.RuntimeCELCostBudget, options...)
	for _, err := range broken {
		showTypeForValue(err, c.shape)
	}
	return append(errs, broken...)
}

// blocksRules reports an error after which rules could not rely on the types and sizes that the schema promises.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, err.Type)
}

func warnOfFinalizers(_ *kinds.Request, obj, old custom) (warnings []string) {
	accepted := []string{"kubernetes", metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	if old != nil {
		accepted = append(accepted, old.GetFinalizers()...)
	}
	for _, name := range slices.Sorted(slices.Values(obj.GetFinalizers())) {
		if !strings.Contains(name, "/") && !slices.Contains(accepted, name) {
			warnings = append(warnings, fmt.Sprintf(
				"metadata.finalizers: %q: prefer a domain-qualified finalizer name to avoid accidental conflicts with other finalizer writers", name))
		}
	}
	return warnings
}
