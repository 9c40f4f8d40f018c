package openapi

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	merge "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// TypeConverter gives field management the schema of every built-in kind, which it reads on first use. Objects must
// carry their apiVersion and kind, and come back unstructured.
func TypeConverter(r *release.Release) managedfields.TypeConverter {
	return typeConverter(sync.OnceValue(func() *mergeTypes {
		types, names := readMergeSchema(r, "")
		return &mergeTypes{schema: &merge.Schema{Types: append(types, schemalessTypes()...)}, names: names}
	}))
}

// CustomTypeConverter is TypeConverter for the versions of one custom resource, whose schemas may refer to ObjectMeta.
func CustomTypeConverter(r *release.Release, schemas map[schema.GroupVersionKind]*spec.Schema) (managedfields.TypeConverter, error) {
	models, names := map[string]*spec.Schema{}, map[schema.GroupVersionKind]string{}
	for kind, model := range schemas {
		names[kind] = customDefinitionName(kind)
		models[names[kind]] = model
	}
	converted, err := schemaconv.ToSchemaFromOpenAPI(models, false)
	if err != nil {
		return nil, err
	}
	shared, _ := readMergeSchema(r, metaDefinitions)
	types := &mergeTypes{schema: &merge.Schema{Types: append(converted.Types, shared...)}, names: names}
	return typeConverter(func() *mergeTypes { return types }), nil
}

type mergeTypes struct {
	schema *merge.Schema
	names  map[schema.GroupVersionKind]string
}

type typeConverter func() *mergeTypes

func (c typeConverter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	types, kind := c(), obj.GetObjectKind().GroupVersionKind()
	name, known := types.names[kind]
	if !known {
		return nil, fmt.Errorf("no corresponding type for %v", kind)
	}
	parser := typed.ParseableType{Schema: types.schema, TypeRef: merge.TypeRef{NamedType: &name}}
	if content, ok := obj.(*unstructured.Unstructured); ok {
		return parser.FromUnstructured(content.UnstructuredContent(), options...)
	}
	return parser.FromStructured(release.JSONForm(obj), options...)
}

func (typeConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	content, ok := value.AsValue().Unstructured().(map[string]any)
	if !ok {
		return nil, fmt.Errorf("the merged value is a %T, not an object", value.AsValue().Unstructured())
	}
	return &unstructured.Unstructured{Object: content}, nil
}
