package customresource

import (
	"slices"
	"strings"

	openapiv2 "k8s.io/apiextensions-apiserver/pkg/controller/openapi/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/pinnace-k8s/pinnace/internal/openapi"
)

// publish builds the version's OpenAPI definition. It keeps nothing, so that a client that reads every document does
// not put every definition to use.
func (v *version) publish(v2 bool) (*spec.Schema, error) {
	shape, err := v.newShape()
	if err != nil {
		return nil, err
	}
	shape = shape.Unfold()
	published := new(spec.Schema).Typed("object", "")
	// Given any properties, a client of v2 would refuse the unknown ones.
	if !v2 || !shape.XPreserveUnknownFields {
		if v2 {
			shape = openapiv2.ToStructuralOpenAPIV2(shape)
		}
		published = shape.ToKubeOpenAPI()
		describeEmbedded(published, v2)
		addTypeAndMetadata(published, metav1.TypeMeta{}.SwaggerDoc())
	}
	selectable := []map[string]string{}
	for _, field := range v.SelectableFields {
		selectable = append(selectable, map[string]string{"fieldPath": strings.TrimPrefix(field.JSONPath, ".")})
	}
	published.AddExtension("x-kubernetes-selectable-fields", selectable)
	return published, nil
}

func addTypeAndMetadata(s *spec.Schema, docs map[string]string) {
	s.SetProperty("apiVersion", *spec.StringProperty().WithDescription(docs["apiVersion"]))
	s.SetProperty("kind", *spec.StringProperty().WithDescription(docs["kind"]))
	s.SetProperty("metadata", *new(spec.Schema).WithAllOf(*spec.RefSchema(openapi.ObjectMetaRef)).
		WithDescription(metav1.PartialObjectMetadata{}.SwaggerDoc()["metadata"]))
}

// describeEmbedded spells out the fields that an embedded object has without declaring them.
func describeEmbedded(s *spec.Schema, v2 bool) {
	for name, property := range s.Properties {
		describeEmbedded(&property, v2)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		describeEmbedded(s.Items.Schema, v2)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		describeEmbedded(s.AdditionalProperties.Schema, v2)
	}
	embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource")
	open, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	if !embedded || v2 && open {
		return
	}
	const more = " More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md"
	addTypeAndMetadata(s, map[string]string{
		"apiVersion": "apiVersion defines the versioned schema of this representation of an object." + more + "#resources",
		"kind":       "kind is a string value representing the type of this object. In CamelCase." + more + "#types-kinds",
	})
	for _, name := range []string{"kind", "apiVersion"} {
		if !slices.Contains(s.Required, name) {
			s.Required = append(s.Required, name)
		}
	}
}

func (r *resource) newTypeConverter() (managedfields.TypeConverter, error) {
	schemas := map[schema.GroupVersionKind]*spec.Schema{}
	for _, v := range r.versions {
		published, err := v.publish(false)
		if err != nil {
			return nil, err
		}
		schemas[v.groupVersionKind()] = published
	}
	return openapi.CustomTypeConverter(r.Release, schemas)
}
