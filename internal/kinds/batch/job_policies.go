package batch

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	maxPolicyRules       = 20
	maxConditionPatterns = 20
	maxExitCodes         = 255
	maxIndexesLength     = 64 << 10
)

func (c *jobCheck) atMostItems(path *field.Path, count, limit int) {
	if count > limit {
		c.Add(field.TooMany(path, count, limit))
	}
}

// choice is OneOf that lists the values also when none was given.
func choice[S ~string](path *field.Path, value S, supported ...S) field.ErrorList {
	if value == "" {
		return field.ErrorList{field.Required(path, fmt.Sprintf("valid values: %q", supported))}
	}
	return kinds.OneOf(path, value, supported...)
}

func (c *jobCheck) failurePolicy() {
	if c.spec.PodFailurePolicy == nil {
		return
	}
	rules, path := c.spec.PodFailurePolicy.Rules, c.path.Child("podFailurePolicy", "rules")
	c.atMostItems(path, len(rules), maxPolicyRules)
	for i, rule := range rules {
		at := path.Index(i)
		c.Add(choice(at.Child("action"), rule.Action, batchv1.PodFailurePolicyActionCount, batchv1.PodFailurePolicyActionFailIndex,
			batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionIgnore)...)
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && c.spec.BackoffLimitPerIndex == nil {
			c.Invalid(at.Child("action"), rule.Action, "requires the backoffLimitPerIndex to be set")
		}
		if rule.OnExitCodes != nil {
			c.exitCodes(at.Child("onExitCodes"), rule.OnExitCodes)
		}
		c.conditionPatterns(at.Child("onPodConditions"), rule.OnPodConditions)
		switch byCode, byCondition := rule.OnExitCodes != nil, len(rule.OnPodConditions) > 0; {
		case byCode && byCondition:
			c.Invalid(at, field.OmitValueType{}, "specifying both OnExitCodes and OnPodConditions is not supported")
		case !byCode && !byCondition:
			c.Invalid(at, field.OmitValueType{}, "specifying one of OnExitCodes and OnPodConditions is required")
		}
	}
}

func (c *jobCheck) exitCodes(path *field.Path, on *batchv1.PodFailurePolicyOnExitCodesRequirement) {
	c.Add(choice(path.Child("operator"), on.Operator, batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn)...)
	if name, pod := on.ContainerName, &c.spec.Template.Spec; name != nil {
		named := func(container corev1.Container) bool { return container.Name == *name }
		if !slices.ContainsFunc(pod.Containers, named) && !slices.ContainsFunc(pod.InitContainers, named) {
			c.Invalid(path.Child("containerName"), *name, "must be one of the container or initContainer names in the pod template")
		}
	}
	path = path.Child("values")
	if len(on.Values) == 0 {
		c.Invalid(path, on.Values, "at least one value is required")
	}
	c.atMostItems(path, len(on.Values), maxExitCodes)
	for i, code := range on.Values {
		if code == 0 && on.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			c.Invalid(path.Index(i), code, "must not be 0 for the In operator")
		}
	}
	for i, code := range kinds.Repeats(on.Values) {
		c.Add(field.Duplicate(path.Index(i), code))
	}
	if !slices.IsSorted(on.Values) {
		c.Invalid(path, on.Values, "must be ordered")
	}
}

func (c *jobCheck) conditionPatterns(path *field.Path, patterns []batchv1.PodFailurePolicyOnPodConditionsPattern) {
	c.atMostItems(path, len(patterns), maxConditionPatterns)
	for i, pattern := range patterns {
		c.Invalid(path.Index(i).Child("type"), string(pattern.Type), validation.IsQualifiedName(string(pattern.Type))...)
		c.Add(choice(path.Index(i).Child("status"), pattern.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)...)
	}
}

func (c *jobCheck) successPolicy() {
	policy, path := c.spec.SuccessPolicy, c.path.Child("successPolicy")
	if policy == nil {
		return
	}
	if !isIndexed(c.spec) {
		c.Invalid(path, policy, needsIndexes)
		return
	}
	path = path.Child("rules")
	if len(policy.Rules) == 0 {
		c.Missing(path, "at least one rules must be specified when the successPolicy is specified")
	}
	c.atMostItems(path, len(policy.Rules), maxPolicyRules)
	for i, rule := range policy.Rules {
		c.successRule(path.Index(i), rule)
	}
}

func (c *jobCheck) successRule(path *field.Path, rule batchv1.SuccessPolicyRule) {
	if rule.SucceededCount == nil && rule.SucceededIndexes == nil {
		c.Missing(path, "at least one of succeededCount or succeededIndexes must be specified")
	}
	completions := ptr.Deref(c.spec.Completions, 0)
	var listed indexes
	if text, at := rule.SucceededIndexes, path.Child("succeededIndexes"); text != nil {
		if len(*text) > maxIndexesLength {
			c.Add(field.TooLong(at, *text, maxIndexesLength))
		}
		var err error
		if listed, err = parseIndexes(*text, completions); err != nil {
			c.Invalid(at, *text, "error parsing succeededIndexes: "+err.Error())
		}
	}
	count, at := rule.SucceededCount, path.Child("succeededCount")
	if count == nil {
		return
	}
	c.Add(kinds.NotNegative(at, count)...)
	if *count > completions {
		c.Invalid(at, *count, fmt.Sprintf("must be less than or equal to %d (the number of specified completions)", completions))
	}
	if rule.SucceededIndexes != nil && int(*count) > listed.count() {
		c.Invalid(at, *count, fmt.Sprintf("must be less than or equal to %d (the number of indexes in the specified succeededIndexes field)", listed.count()))
	}
}
