package policy

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/pinnace-k8s/pinnace/internal/kinds/expression"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// program is a policy's expressions, compiled when a request first matches the policy.
type program struct{ compiled func() validating.Validator }

func newProgram(r *release.Release, policy *validating.Policy) *program {
	return &program{sync.OnceValue(func() validating.Validator { return compile(r, policy) })}
}

func (p *program) CompileError() error { return p.compiled().CompileError() }

func (p *program) Validate(ctx context.Context, resource schema.GroupVersionResource, a *admission.VersionedAttributes, params runtime.Object,
	namespace *corev1.Namespace, budget int64, authz authorizer.UnconditionalAuthorizer,
) validating.ValidateResult {
	return p.compiled().Validate(ctx, resource, a, params, namespace, budget, authz)
}

func compile(r *release.Release, policy *validating.Policy) validating.Validator {
	spec := &policy.Spec
	compiler, err := cel.NewCompositedCompiler(expression.Base(r))
	if err != nil {
		return validating.NewValidator(nil, nil, nil, nil, spec.FailurePolicy, err)
	}
	inScope := cel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	for _, v := range spec.Variables {
		compiler.CompileAndStoreVariable(&validating.Variable{Name: v.Name, Expression: v.Expression}, inScope, environment.StoredExpressions)
	}
	var conditions, rules, annotations []cel.ExpressionAccessor
	for _, c := range spec.MatchConditions {
		conditions = append(conditions, &matchconditions.MatchCondition{Name: c.Name, Expression: c.Expression})
	}
	messages := make([]cel.ExpressionAccessor, len(spec.Validations)) // in step with the rules, so with gaps
	for i, v := range spec.Validations {
		rules = append(rules, &validating.ValidationCondition{Expression: v.Expression, Message: v.Message, Reason: v.Reason})
		if v.MessageExpression != "" {
			messages[i] = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
	}
	for _, a := range spec.AuditAnnotations {
		annotations = append(annotations, &validating.AuditAnnotationCondition{Key: a.Key, ValueExpression: a.ValueExpression})
	}
	evaluator := func(sources []cel.ExpressionAccessor, withAuthorizer bool) cel.ConditionEvaluator {
		declared := cel.OptionalVariableDeclarations{HasParams: inScope.HasParams, HasAuthorizer: withAuthorizer}
		return compiler.CompileCondition(sources, declared, environment.StoredExpressions)
	}
	var matcher matchconditions.Matcher
	if len(conditions) > 0 {
		matcher = matchconditions.NewMatcher(evaluator(conditions, true), spec.FailurePolicy, "policy", "validate", policy.Name)
	}
	return validating.NewValidator(evaluator(rules, true), matcher, evaluator(annotations, true), evaluator(messages, false), spec.FailurePolicy, nil)
}
