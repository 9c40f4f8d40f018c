package resource

import (
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
	devicecel "k8s.io/dynamic-resource-allocation/cel"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/expression"
)

const (
	maxExpressionBytes = 10 * 1024
	maxExpressionCost  = 1_000_000
)

// selectorEnvironment has the functions and the device of the cluster's version. The library's compiler, which
// estimates the cost, always has the newest.
var selectorEnvironment = expression.PerVersion(func(base *environment.EnvSet) *cel.Env {
	byDomain := func(value *apiservercel.DeclType) *apiservercel.DeclType {
		byName := apiservercel.NewMapType(apiservercel.StringType, value, maxDeviceProperties)
		return apiservercel.NewMapType(apiservercel.StringType, byName, maxDeviceProperties)
	}
	fields := map[string]*apiservercel.DeclField{}
	for name, fieldType := range map[string]*apiservercel.DeclType{
		"driver": apiservercel.StringType, "attributes": byDomain(apiservercel.AnyType), "capacity": byDomain(apiservercel.QuantityDeclType),
	} {
		fields[name] = apiservercel.NewDeclField(name, fieldType, true, nil, nil)
	}
	device := apiservercel.NewObjectType("kubernetes.DRADevice", fields)
	options := []cel.EnvOption{cel.Variable("device", device.CelType()), ext.Bindings(ext.BindingsVersion(0))}
	if !base.NewExpressionsEnv().HasFunction("semver") {
		options = append(options, library.SemverLib(library.SemverVersion(0)))
	}
	extended, err := base.Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0), EnvOptions: options, DeclTypes: []*apiservercel.DeclType{device},
	})
	if err != nil {
		panic(err) // The options are constant.
	}
	return extended.NewExpressionsEnv()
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
	checked, issues := selectorEnvironment(r.Release).Compile(source)
	if issues != nil {
		return field.ErrorList{field.Invalid(path, source, "compilation failed: "+issues.String())}
	}
	if output := checked.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.AnyType) {
		return field.ErrorList{field.Invalid(path, source, fmt.Sprintf("must evaluate to bool or the unknown type, not %s", output))}
	}
	result := devicecel.GetCompiler(devicecel.Features{}).CompileCELExpression(source, devicecel.Options{})
	if result.Error == nil && result.MaxCost > maxExpressionCost {
		return field.ErrorList{field.Forbidden(path, "too complex, exceeds cost limit")}
	}
	return expression.Errors(path, source, result.Error)
}
