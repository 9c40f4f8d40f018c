package admissionregistration

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/expression"
)

const maxMatchConditions = 64

// plainCompiler compiles expressions that cannot refer to a policy's variables.
var plainCompiler = expression.PerVersion(admissioncel.NewCompiler)

// expressions checks the CEL in one object.
type expressions struct {
	request   *kinds.Request
	stored    []string // the expressions of the object that is being replaced
	hasParams bool
	variables *admissioncel.CompositedCompiler // nil while none is in scope
}

func (e *expressions) compile(path *field.Path, source admissioncel.ExpressionAccessor, withAuthorizer bool) field.ErrorList {
	var compiler admissioncel.Compiler = e.variables
	if e.variables == nil {
		compiler = plainCompiler(e.request.Release)
	}
	text := source.GetExpression()
	result := compiler.CompileCELExpression(source, e.declarations(withAuthorizer), expression.Mode(slices.Contains(e.stored, text)))
	return expression.Errors(path, text, result.Error)
}

func (e *expressions) declarations(withAuthorizer bool) admissioncel.OptionalVariableDeclarations {
	return admissioncel.OptionalVariableDeclarations{HasParams: e.hasParams, HasAuthorizer: withAuthorizer}
}

func (e *expressions) validateConditions(path *field.Path, conditions []registrationv1.MatchCondition) field.ErrorList {
	var errs field.ErrorList
	if len(conditions) > maxMatchConditions {
		errs = append(errs, field.TooMany(path, len(conditions), maxMatchConditions))
	}
	errs = append(errs, kinds.Each(path, conditions, e.validateCondition)...)
	names := kinds.Map(conditions, func(c registrationv1.MatchCondition) string { return c.Name })
	return append(errs, uniqueNames(path, names)...)
}

func (e *expressions) validateCondition(path *field.Path, condition registrationv1.MatchCondition) field.ErrorList {
	source := strings.TrimSpace(condition.Expression)
	errs := kinds.Required(path.Child("expression"), source)
	if source != "" {
		errs = e.compile(path.Child("expression"), &matchconditions.MatchCondition{Expression: source}, true)
	}
	if condition.Name == "" {
		return append(errs, field.Required(path.Child("name"), ""))
	}
	return append(errs, kinds.Invalid(path.Child("name"), condition.Name, validation.IsQualifiedName(condition.Name))...)
}

func conditionSources(conditions []registrationv1.MatchCondition) []string {
	return kinds.Map(conditions, func(c registrationv1.MatchCondition) string { return strings.TrimSpace(c.Expression) })
}

// uniqueNames leaves empty names to be reported as missing.
func uniqueNames(path *field.Path, names []string) field.ErrorList {
	return slices.DeleteFunc(kinds.Unique(path, "name", names), func(err *field.Error) bool { return err.BadValue == "" })
}
