package auth

import (
	"cmp"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// SetSelectors parses a request's selectors for authorizers. One that is wrong is left out, which only widens the
// request that they judge.
func SetSelectors(a *authorizer.AttributesRecord, field, label string) {
	if field != "" {
		var selector fields.Selector
		if selector, a.FieldSelectorParsingErr = fields.ParseSelector(field); a.FieldSelectorParsingErr == nil {
			a.FieldSelectorRequirements = selector.Requirements()
		}
	}
	if label != "" {
		a.LabelSelectorRequirements, a.LabelSelectorParsingErr = labels.ParseToRequirements(label)
	}
}

func resourceAttributes(r *authorizationv1.ResourceAttributes) authorizer.AttributesRecord {
	a := authorizer.AttributesRecord{
		ResourceRequest: true, Verb: r.Verb, APIGroup: r.Group, APIVersion: cmp.Or(r.Version, "*"),
		Resource: r.Resource, Subresource: r.Subresource, Namespace: r.Namespace, Name: r.Name,
	}
	field := cmp.Or(r.FieldSelector, &authorizationv1.FieldSelectorAttributes{})
	label := cmp.Or(r.LabelSelector, &authorizationv1.LabelSelectorAttributes{})
	SetSelectors(&a, field.RawSelector, label.RawSelector)
	for _, written := range field.Requirements {
		operator := map[metav1.FieldSelectorOperator]selection.Operator{metav1.FieldSelectorOpIn: selection.Equals, metav1.FieldSelectorOpNotIn: selection.NotEquals}[written.Operator]
		if operator == "" || len(written.Values) != 1 {
			a.FieldSelectorParsingErr = errors.Join(a.FieldSelectorParsingErr, fmt.Errorf("the requirement on field %s is ignored: only In and NotIn with one value are supported", written.Key))
			continue
		}
		a.FieldSelectorRequirements = append(a.FieldSelectorRequirements, fields.Requirement{Field: written.Key, Operator: operator, Value: written.Values[0]})
	}
	for _, written := range label.Requirements {
		selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{written}})
		if a.LabelSelectorParsingErr = errors.Join(a.LabelSelectorParsingErr, err); err == nil {
			requirements, _ := selector.Requirements()
			a.LabelSelectorRequirements = append(a.LabelSelectorRequirements, requirements...)
		}
	}
	return a
}
