package apiextensions

import (
	"maps"
	"slices"

	"github.com/google/cel-go/cel"
	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	schemacel "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// refuseLaterCEL compiles the rules of an otherwise valid definition in the release's own CEL environment, since the
// library always uses its newest. Old may be nil.
func refuseLaterCEL(r *release.Release, d, old *internal.CustomResourceDefinition) field.ErrorList {
	stored := storedExpressions{}
	if old != nil {
		eachRuleHolder(old, func(_ *field.Path, s *internal.JSONSchemaProps, _ *validation.CELSchemaContext) {
			for _, rule := range s.XValidations {
				stored[rule.Rule], stored[rule.MessageExpression] = true, true
			}
		})
	}
	var errs field.ErrorList
	eachRuleHolder(d, func(path *field.Path, s *internal.JSONSchemaProps, context *validation.CELSchemaContext) {
		path = path.Child("x-kubernetes-validations")
		results, err := compileRules(r, context, stored)
		if err != nil {
			errs = append(errs, field.InternalError(path, err))
		}
		for i, result := range results {
			if result.Error != nil {
				errs = append(errs, field.Invalid(path.Index(i).Child("rule"), s.XValidations[i], result.Error.Detail))
			}
			if result.MessageExpressionError != nil {
				errs = append(errs, field.Invalid(path.Index(i).Child("messageExpression"), s.XValidations[i], result.MessageExpressionError.Detail))
			}
		}
	})
	return errs
}

func compileRules(r *release.Release, context *validation.CELSchemaContext, stored storedExpressions) ([]schemacel.CompilationResult, error) {
	types, err := context.TypeInfo()
	if err != nil || types == nil {
		return nil, err
	}
	// A new expression must also work on the version before, so that a rollback is safe.
	environments := environment.MustBaseEnvSet(version.MajorMinor(1, uint(r.Minor()-1)))
	return schemacel.Compile(types.Schema, types.DeclType, celconfig.PerCallLimit, environments, stored)
}

// storedExpressions were accepted before, and stay valid whatever they use.
type storedExpressions map[string]bool

func (s storedExpressions) RuleEnv(environments *environment.EnvSet, expression string) *cel.Env {
	if s[expression] {
		return environments.StoredExpressionsEnv()
	}
	return environments.NewExpressionsEnv()
}

func (s storedExpressions) MessageExpressionEnv(environments *environment.EnvSet, expression string) *cel.Env {
	return s.RuleEnv(environments, expression)
}

type ruleVisitor func(path *field.Path, s *internal.JSONSchemaProps, context *validation.CELSchemaContext)

// eachRuleHolder visits every part of a definition's schemas that has rules.
func eachRuleHolder(d *internal.CustomResourceDefinition, visit ruleVisitor) {
	root := func(path *field.Path, holder *internal.CustomResourceValidation) {
		if holder == nil || !validation.SchemaHas(holder.OpenAPIV3Schema, hasRules) {
			return
		}
		visit.walk(path.Child("openAPIV3Schema"), holder.OpenAPIV3Schema, validation.RootCELContext(holder.OpenAPIV3Schema))
	}
	root(field.NewPath("spec", "validation"), d.Spec.Validation) // where it is the same in all versions
	for i, v := range d.Spec.Versions {
		root(field.NewPath("spec", "versions").Index(i).Child("schema"), v.Schema)
	}
}

func hasRules(s *internal.JSONSchemaProps) bool { return len(s.XValidations) > 0 }

func (visit ruleVisitor) walk(path *field.Path, s *internal.JSONSchemaProps, context *validation.CELSchemaContext) {
	if hasRules(s) {
		visit(path, s, context)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[name]
		visit.walk(path.Child("properties").Key(name), &property, context.ChildPropertyContext(&property, name))
	}
	if s.Items != nil && s.Items.Schema != nil {
		visit.walk(path.Child("items"), s.Items.Schema, context.ChildItemsContext(s.Items.Schema))
	}
	if values := s.AdditionalProperties; values != nil && values.Schema != nil {
		visit.walk(path.Child("additionalProperties"), values.Schema, context.ChildAdditionalPropertiesContext(values.Schema))
	}
}
