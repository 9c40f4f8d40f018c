package admissionregistration

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/expression"
)

const (
	maxAuditAnnotations     = 20
	maxAuditExpressionBytes = 5 * 1024
)

var reservedWords = []string{
	"as", "break", "const", "continue", "else", "false", "for", "function", "if", "import", "in", "let", "loop",
	"namespace", "null", "package", "return", "true", "var", "void", "while",
}

func validatePolicyExpressions(r *kinds.Request, p, old *policy) field.ErrorList {
	path, spec := field.NewPath("spec"), p.Spec
	cel := &expressions{request: r, stored: policySources(old), hasParams: spec.ParamKind != nil}
	// Match conditions come first, since they may not use variables.
	errs := cel.validateConditions(path.Child("matchConditions"), spec.MatchConditions)
	if len(spec.Variables) > 0 {
		var err error
		if cel.variables, err = admissioncel.NewCompositedCompiler(expression.Base(r.Release)); err != nil {
			return append(errs, field.InternalError(path.Child("variables"), err))
		}
		errs = append(errs, kinds.Each(path.Child("variables"), spec.Variables, cel.declareVariable)...)
	}
	if len(spec.Validations)+len(spec.AuditAnnotations) == 0 {
		const message = "validations or auditAnnotations must contain at least one item"
		return append(errs, field.Required(path.Child("validations"), message), field.Required(path.Child("auditAnnotations"), message))
	}
	return slices.Concat(errs,
		kinds.Each(path.Child("validations"), spec.Validations, cel.validateValidation),
		cel.validateAuditAnnotations(path.Child("auditAnnotations"), p.Name, spec.AuditAnnotations))
}

func policySources(p *policy) []string {
	if p == nil {
		return nil
	}
	sources := conditionSources(p.Spec.MatchConditions)
	for _, variable := range p.Spec.Variables {
		sources = append(sources, variable.Expression)
	}
	for _, rule := range p.Spec.Validations {
		sources = append(sources, rule.Expression, rule.MessageExpression)
	}
	for _, annotation := range p.Spec.AuditAnnotations {
		sources = append(sources, strings.TrimSpace(annotation.ValueExpression))
	}
	return sources
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// declareVariable checks a variable and brings it into scope for what follows.
func (e *expressions) declareVariable(path *field.Path, variable registrationv1.Variable) field.ErrorList {
	var errs field.ErrorList
	switch name := variable.Name; {
	case isBlank(name):
		errs = append(errs, field.Required(path.Child("name"), "name is not specified"))
	case len(content.IsCIdentifier(name)) > 0 || slices.Contains(reservedWords, name):
		errs = append(errs, field.Invalid(path.Child("name"), name, "name is not a valid CEL identifier"))
	}
	source := variable.Expression
	if isBlank(source) {
		return append(errs, field.Required(path.Child("expression"), "expression is not specified"))
	}
	result := e.variables.CompileAndStoreVariable(&validating.Variable{Name: variable.Name, Expression: source},
		e.declarations(true), expression.Mode(slices.Contains(e.stored, source)))
	return append(errs, expression.Errors(path.Child("expression"), source, result.Error)...)
}

func (e *expressions) validateValidation(path *field.Path, rule registrationv1.Validation) field.ErrorList {
	var errs field.ErrorList
	if isBlank(rule.Expression) {
		errs = append(errs, field.Required(path.Child("expression"), "expression is not specified"))
	} else {
		errs = e.compile(path.Child("expression"), &validating.ValidationCondition{Expression: rule.Expression}, true)
	}
	switch source := rule.MessageExpression; {
	case !isBlank(source):
		errs = append(errs, e.compile(path.Child("messageExpression"), &validating.MessageExpressionCondition{MessageExpression: source}, false)...)
	case source != "":
		errs = append(errs, field.Invalid(path.Child("messageExpression"), source, "must be non-empty if specified"))
	}
	switch message := strings.TrimSpace(rule.Message); {
	case message == "" && rule.Message != "":
		errs = append(errs, field.Invalid(path.Child("message"), rule.Message, "message must be non-empty if specified"))
	case strings.ContainsAny(message, "\r\n"):
		errs = append(errs, field.Invalid(path.Child("message"), rule.Message, "message must not contain line breaks"))
	}
	if rule.Reason != nil {
		errs = append(errs, kinds.OneOf(path.Child("reason"), *rule.Reason,
			metav1.StatusReasonForbidden, metav1.StatusReasonInvalid, metav1.StatusReasonRequestEntityTooLarge)...)
	}
	return errs
}

func (e *expressions) validateAuditAnnotations(path *field.Path, policyName string, annotations []registrationv1.AuditAnnotation) field.ErrorList {
	var errs field.ErrorList
	if len(annotations) > maxAuditAnnotations {
		errs = append(errs, field.Invalid(path, annotations, fmt.Sprintf("must not have more than %d auditAnnotations", maxAuditAnnotations)))
	}
	for i, annotation := range annotations {
		if key, logged := path.Index(i).Child("key"), policyName+"/"+annotation.Key; policyName == "" {
			errs = append(errs, field.Invalid(key, annotation.Key, "requires metadata.name be non-empty"))
		} else {
			errs = append(errs, kinds.Invalid(key, logged, validation.IsQualifiedName(logged))...)
		}
		errs = append(errs, e.validateAuditValue(path.Index(i).Child("valueExpression"), strings.TrimSpace(annotation.ValueExpression))...)
	}
	return append(errs, kinds.Unique(path, "key", kinds.Map(annotations, func(a registrationv1.AuditAnnotation) string { return a.Key }))...)
}

func (e *expressions) validateAuditValue(path *field.Path, source string) field.ErrorList {
	switch {
	case source == "":
		return field.ErrorList{field.Required(path, "valueExpression is not specified")}
	case len(source) > maxAuditExpressionBytes:
		return field.ErrorList{field.Required(path, fmt.Sprintf("must not exceed %d bytes in length", maxAuditExpressionBytes))}
	}
	return e.compile(path, &validating.AuditAnnotationCondition{ValueExpression: source}, true)
}
