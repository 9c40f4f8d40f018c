package resource

import (
	"encoding/json"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
	devicecel "k8s.io/dynamic-resource-allocation/cel"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/expression"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const (
	maxExpressionBytes = 10 * 1024
	maxExpressionCost  = 1_000_000
	maxOpaqueBytes     = 10 * 1024
)

type class = v1beta1.DeviceClass

var deviceClass = kinds.Define(kinds.Spec[*class]{
	Info:        info("DeviceClass", "deviceclasses", false),
	Rules:       kinds.Rules[*class]{Validate: validateClass},
	SpecChanged: kinds.SpecDiffers[*class],
	Columns:     []kinds.Column[*class]{kinds.NameColumn[*class](), kinds.AgeColumn[*class]()},
})

func validateClass(r *kinds.Request, c, old *class) field.ErrorList {
	if old != nil && !kinds.SpecDiffers(c, old) {
		return nil
	}
	path := field.NewPath("spec")
	return append(validateSelectors(r, path.Child("selectors"), c.Spec.Selectors),
		validateList(path.Child("config"), c.Spec.Config, maxListLength,
			func(path *field.Path, config v1beta1.DeviceClassConfiguration) field.ErrorList {
				return validateConfiguration(path, config.DeviceConfiguration)
			})...)
}

// selectorEnvironment has the functions of the cluster's version. The library's compiler knows the device's type
// and the cost, but always has the newest functions.
var selectorEnvironment = expression.PerVersion(func(base *environment.EnvSet) *cel.Env {
	options := []cel.EnvOption{cel.Variable("device", cel.DynType), ext.Bindings(ext.BindingsVersion(0))}
	if !base.NewExpressionsEnv().HasFunction("semver") {
		options = append(options, library.SemverLib(library.SemverVersion(0)))
	}
	env, err := base.NewExpressionsEnv().Extend(options...)
	if err != nil {
		panic(err) // The options are constant.
	}
	return env
})

func validateSelectors(r *kinds.Request, path *field.Path, selectors []v1beta1.DeviceSelector) field.ErrorList {
	return validateList(path, selectors, maxListLength, func(path *field.Path, selector v1beta1.DeviceSelector) field.ErrorList {
		if selector.CEL == nil {
			return field.ErrorList{field.Required(path.Child("cel"), "")}
		}
		return validateExpression(r, path.Child("cel", "expression"), selector.CEL.Expression)
	})
}

func validateExpression(r *kinds.Request, path *field.Path, source string) field.ErrorList {
	if errs := validateLength(path, len(source), maxExpressionBytes); errs != nil {
		return errs
	}
	result := devicecel.GetCompiler(devicecel.Features{}).CompileCELExpression(source, devicecel.Options{})
	if result.Error != nil {
		return expression.Errors(path, source, result.Error)
	}
	if _, issues := selectorEnvironment(r.Release).Compile(source); issues != nil {
		return field.ErrorList{field.Invalid(path, source, "compilation failed: "+issues.String())}
	}
	if result.MaxCost > maxExpressionCost {
		return field.ErrorList{field.Forbidden(path, "too complex, exceeds cost limit")}
	}
	return nil
}

func validateConfiguration(path *field.Path, config v1beta1.DeviceConfiguration) field.ErrorList {
	path = path.Child("opaque")
	if config.Opaque == nil {
		return field.ErrorList{field.Required(path, "")}
	}
	return slices.Concat(
		podspec.ValidateDriverName(path.Child("driver"), config.Opaque.Driver),
		validateJSONObject(path.Child("parameters"), config.Opaque.Parameters.Raw))
}

func validateJSONObject(path *field.Path, text []byte) field.ErrorList {
	if errs := validateLength(path, len(text), maxOpaqueBytes); errs != nil {
		return errs
	}
	var value any
	if err := json.Unmarshal(text, &value); err != nil && len(text) > 0 {
		return field.ErrorList{field.Invalid(path, "<value omitted>", "error parsing data as JSON: "+err.Error())}
	}
	switch value.(type) {
	case map[string]any:
		return nil
	case nil:
		return field.ErrorList{field.Required(path, "")}
	}
	return field.ErrorList{field.Invalid(path, "<value omitted>", "parameters must be a valid JSON object")}
}
