package authorization

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func TestReviewValidation(t *testing.T) {
	const selectors = "{spec: {user: u, resourceAttributes: {fieldSelector: {}, labelSelector: {rawSelector: a, requirements: [{key: a, operator: Later}]}}}}"
	for _, test := range []struct {
		kind        *kinds.Kind
		review      string
		noSelectors bool
		want        []string
	}{
		{kind: accessReview, review: "{spec: {groups: [g], nonResourceAttributes: {}}}"},
		{kind: accessReview, review: "{spec: {}}", want: []string{"spec.resourceAttributes: Invalid value", "spec.user: Invalid value"}},
		{kind: accessReview, review: "{metadata: {name: x}, spec: {user: u, resourceAttributes: {}}}", want: []string{"metadata: Invalid value"}},
		{kind: accessReview, review: selectors, noSelectors: true},
		{kind: accessReview, review: selectors, want: []string{
			"spec.resourceAttributes.fieldSelector.requirements: Required value", "spec.resourceAttributes.labelSelector.rawSelector: Invalid value",
		}},
		{kind: selfAccessReview, review: "{spec: {resourceAttributes: {fieldSelector: {requirements: [{operator: Exists}]}}}}",
			want: []string{"spec.resourceAttributes.fieldSelector.requirements[0].key: Required value"}},
		{kind: selfAccessReview, review: "{spec: {resourceAttributes: {}, nonResourceAttributes: {}}}",
			want: []string{"spec.nonResourceAttributes: Invalid value"}},
		{kind: localAccessReview, review: "{metadata: {namespace: a}, spec: {user: u, resourceAttributes: {namespace: a}}}"},
		{kind: localAccessReview, review: "{metadata: {namespace: a}, spec: {user: u, resourceAttributes: {namespace: b}}}",
			want: []string{"spec.resourceAttributes.namespace: Invalid value"}},
		{kind: localAccessReview, review: "{metadata: {namespace: a}, spec: {user: u, nonResourceAttributes: {}}}",
			want: []string{"spec.nonResourceAttributes: Invalid value"}},
	} {
		version, err := release.New(release.Options{FeatureGates: map[string]bool{
			"AuthorizeWithSelectors": !test.noSelectors, "AuthorizeNodeWithSelectors": !test.noSelectors,
		}})
		if err != nil {
			t.Fatal(err)
		}
		obj, request := test.kind.New(), &kinds.Request{Settings: &kinds.Settings{Release: version}}
		if err := yaml.UnmarshalStrict([]byte(test.review), obj); err != nil {
			t.Fatal(err)
		}
		test.kind.Prepare(request, obj, nil)
		got := kinds.Map(test.kind.Validate(request, obj, nil), func(err *field.Error) string { return err.Field + ": " + err.Type.String() })
		if !slices.Equal(got, test.want) {
			t.Errorf("%s %s: got %q, want %q", test.kind.Name, test.review, got, test.want)
		}
	}
}
