package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	notPositive    = "must be greater than zero"
	unknownOp      = "not a valid selector operator"
	needsSelector  = "must not be specified when labelSelector is not set"
	alreadyMatched = "exists in both matchLabelKeys and labelSelector"
)

// ValidateTolerations checks a list of tolerations.
func ValidateTolerations(tolerations []corev1.Toleration, path *field.Path) field.ErrorList {
	var p kinds.Problems
	for i, t := range tolerations {
		operator, effect := path.Index(i).Child("operator"), path.Index(i).Child("effect")
		p.EmptyOrValid(path.Index(i).Child("key"), t.Key, validation.IsQualifiedName)
		if t.Key == "" && t.Operator != corev1.TolerationOpExists {
			p.Invalid(operator, t.Operator, "operator must be Exists when `key` is empty, which means \"match all values and all keys\"")
		}
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			p.Invalid(effect, t.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
		}
		switch t.Operator {
		case "", corev1.TolerationOpEqual:
			if faults := validation.IsValidLabelValue(t.Value); len(faults) > 0 {
				p.Invalid(operator, t.Value, strings.Join(faults, ";"))
			}
		case corev1.TolerationOpExists:
			if t.Value != "" {
				p.Invalid(operator, t, "value must be empty when `operator` is 'Exists'")
			}
		default:
			p.Add(kinds.OneOf(operator, t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)...)
		}
		if t.Effect != "" {
			p.Add(kinds.OneOf(effect, t.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)...)
		}
	}
	return p.Errors
}

// ValidateNodeSelector checks a node selector.
func ValidateNodeSelector(selector *corev1.NodeSelector, path *field.Path) field.ErrorList {
	return problemsOf(func(c *checker) {
		path := path.Child("nodeSelectorTerms")
		if len(selector.NodeSelectorTerms) == 0 {
			c.Missing(path, "must have at least one node selector term")
		}
		for i, term := range selector.NodeSelectorTerms {
			c.nodeTerm(path.Index(i), term)
		}
	})
}

// ValidateSelectorValues refuses the values in a node selector that no label can have.
func ValidateSelectorValues(selector *corev1.NodeSelector, path *field.Path) field.ErrorList {
	if selector == nil {
		return nil
	}
	return kinds.Each(path.Child("nodeSelectorTerms"), selector.NodeSelectorTerms, validateTermValues)
}

func validateTermValues(path *field.Path, term corev1.NodeSelectorTerm) field.ErrorList {
	return kinds.Each(path.Child("matchExpressions"), term.MatchExpressions, func(path *field.Path, r corev1.NodeSelectorRequirement) field.ErrorList {
		return kinds.Each(path.Child("values"), r.Values, func(path *field.Path, value string) field.ErrorList {
			return kinds.Invalid(path, value, validation.IsValidLabelValue(value))
		})
	})
}

// requiredNodes is nil for a spec, which may be nil, that can run anywhere.
func requiredNodes(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec == nil || spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func (c *checker) nodeTerm(path *field.Path, term corev1.NodeSelectorTerm) {
	for i, requirement := range term.MatchExpressions {
		c.nodeLabelRequirement(path.Child("matchExpressions").Index(i), requirement)
	}
	for i, requirement := range term.MatchFields {
		c.nodeFieldRequirement(path.Child("matchFields").Index(i), requirement)
	}
}

func (c *checker) nodeLabelRequirement(path *field.Path, r corev1.NodeSelectorRequirement) {
	switch values := path.Child("values"); r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if len(r.Values) == 0 {
			c.Missing(values, "must be specified when `operator` is 'In' or 'NotIn'")
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			c.Forbid(values, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if len(r.Values) != 1 {
			c.Missing(values, "must be specified single value when `operator` is 'Lt' or 'Gt'")
		}
	default:
		c.Invalid(path.Child("operator"), r.Operator, unknownOp)
	}
	c.qualifiedName(path.Child("key"), r.Key)
}

func (c *checker) nodeFieldRequirement(path *field.Path, r corev1.NodeSelectorRequirement) {
	if r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn {
		c.Invalid(path.Child("operator"), r.Operator, unknownOp)
	} else if len(r.Values) != 1 {
		c.Missing(path.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector")
	}
	if r.Key != metav1.ObjectNameField {
		c.Invalid(path.Child("key"), r.Key, "not a valid field selector key")
		return
	}
	for i, node := range r.Values {
		c.objectName(path.Child("values").Index(i), &node)
	}
}

func (c *checker) affinity(path *field.Path) {
	if c.spec.Affinity == nil {
		return
	}
	if node, at := c.spec.Affinity.NodeAffinity, path.Child("nodeAffinity"); node != nil {
		if selector := node.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
			c.Add(ValidateNodeSelector(selector, at.Child(requiredTerms))...)
			if c.request.AtLeast(33) && ValidateSelectorValues(requiredNodes(c.old), at) == nil {
				c.Add(ValidateSelectorValues(selector, at.Child(requiredTerms))...)
			}
		}
		for i, term := range node.PreferredDuringSchedulingIgnoredDuringExecution {
			c.weight(at.Child(preferredTerms).Index(i), term.Weight)
			c.nodeTerm(at.Child(preferredTerms).Index(i).Child("preference"), term.Preference)
		}
	}
	for _, terms := range podTermsOf(c.spec.Affinity) {
		for i := range terms.required {
			c.podTerm(path.Child(terms.field, requiredTerms).Index(i), &terms.required[i])
		}
		for i, term := range terms.preferred {
			at := path.Child(terms.field, preferredTerms).Index(i)
			c.weight(at, term.Weight)
			c.podTerm(at.Child("podAffinityTerm"), &term.PodAffinityTerm)
		}
	}
}

func (c *checker) weight(term *field.Path, weight int32) {
	if weight < 1 || weight > 100 {
		c.Invalid(term.Child("weight"), weight, "must be in the range 1-100")
	}
}

func (c *checker) podTerm(path *field.Path, term *corev1.PodAffinityTerm) {
	c.Add(kinds.ValidateSelector(path.Child("labelSelector"), term.LabelSelector)...)
	c.Add(kinds.ValidateSelector(path.Child("namespaceSelector"), term.NamespaceSelector)...)
	for _, namespace := range term.Namespaces {
		c.Invalid(path.Child("namespace"), namespace, validation.IsDNS1123Label(namespace)...)
	}
	c.labelKeys(path.Child("matchLabelKeys"), term.MatchLabelKeys, term.LabelSelector)
	c.labelKeys(path.Child("mismatchLabelKeys"), term.MismatchLabelKeys, term.LabelSelector)
	c.keysMatchedOnce(path, term.MatchLabelKeys, term.LabelSelector)
	for i, key := range term.MatchLabelKeys {
		if slices.Contains(term.MismatchLabelKeys, key) {
			c.Invalid(path.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
	if term.TopologyKey == "" {
		c.Missing(path.Child("topologyKey"), "can not be empty")
	}
	c.qualifiedName(path.Child("topologyKey"), term.TopologyKey)
}

func (c *checker) labelKeys(path *field.Path, keys []string, selector *metav1.LabelSelector) {
	if len(keys) > 0 && selector == nil {
		c.Forbid(path, needsSelector)
		return
	}
	for i, key := range keys {
		c.qualifiedName(path.Index(i), key)
	}
}

// keysMatchedOnce refuses a matchLabelKey that the selector has twice. Once is what ResolveLabelKeys leaves.
func (c *checker) keysMatchedOnce(path *field.Path, keys []string, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	positions, matched := map[string]int{}, seen{}
	for i, key := range keys {
		positions[key] = i
	}
	for key := range selector.MatchLabels {
		matched[key] = true
	}
	for _, requirement := range selector.MatchExpressions {
		if i, listed := positions[requirement.Key]; matched.again(requirement.Key) && listed {
			c.Invalid(path.Index(i), requirement.Key, alreadyMatched)
		}
	}
}

func (c *checker) spreadConstraints(path *field.Path) {
	constraints := c.spec.TopologySpreadConstraints
	for i, spread := range constraints {
		at := path.Index(i)
		if spread.MaxSkew <= 0 {
			c.Invalid(at.Child("maxSkew"), spread.MaxSkew, notPositive)
		}
		if spread.TopologyKey == "" {
			c.Missing(at.Child("topologyKey"), "can not be empty")
		}
		c.Add(kinds.OneOf(at.Child("whenUnsatisfiable"), spread.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)...)
		if slices.ContainsFunc(constraints[i+1:], func(later corev1.TopologySpreadConstraint) bool {
			return later.TopologyKey == spread.TopologyKey && later.WhenUnsatisfiable == spread.WhenUnsatisfiable
		}) {
			c.Add(field.Duplicate(at.Child("{topologyKey, whenUnsatisfiable}"), fmt.Sprintf("{%s, %s}", spread.TopologyKey, spread.WhenUnsatisfiable)))
		}
		c.minDomains(at.Child("minDomains"), spread)
		c.Add(kinds.NilOrOneOf(at.Child("nodeAffinityPolicy"), spread.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)...)
		c.Add(kinds.NilOrOneOf(at.Child("nodeTaintsPolicy"), spread.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)...)
		c.spreadLabelKeys(at, spread.MatchLabelKeys, spread.LabelSelector)
		c.Add(kinds.ValidateSelector(at.Child("labelSelector"), spread.LabelSelector)...)
	}
}

func (c *checker) minDomains(path *field.Path, spread corev1.TopologySpreadConstraint) {
	if spread.MinDomains == nil {
		return
	}
	if *spread.MinDomains <= 0 {
		c.Invalid(path, *spread.MinDomains, notPositive)
	}
	if spread.WhenUnsatisfiable != corev1.DoNotSchedule {
		c.Invalid(path, *spread.MinDomains, "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not "+string(spread.WhenUnsatisfiable))
	}
}

func (c *checker) spreadLabelKeys(constraint *field.Path, keys []string, selector *metav1.LabelSelector) {
	path := constraint.Child("matchLabelKeys")
	// A stored pod may have had its keys merged into the selector, under whichever version.
	if c.request.Enabled("MatchLabelKeysInPodTopologySpreadSelectorMerge") ||
		c.pod != nil && c.old != nil && apiequality.Semantic.DeepEqual(c.old.TopologySpreadConstraints, c.spec.TopologySpreadConstraints) {
		c.labelKeys(path, keys, selector)
		c.keysMatchedOnce(constraint, keys, selector)
		return
	}
	if len(keys) > 0 && selector == nil {
		c.Forbid(path, needsSelector)
		selector = &metav1.LabelSelector{}
	}
	for i, key := range keys {
		c.qualifiedName(path.Index(i), key)
		_, matched := selector.MatchLabels[key]
		if matched || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == key }) {
			c.Invalid(path.Index(i), key, alreadyMatched)
		}
	}
}

func (c *checker) schedulingGates(path *field.Path) {
	names := seen{}
	for i, gate := range c.spec.SchedulingGates {
		c.qualifiedName(path.Index(i), gate.Name)
		if names.again(gate.Name) {
			c.Add(field.Duplicate(path.Index(i), gate.Name))
		}
	}
}
