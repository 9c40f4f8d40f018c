package customresource

import (
	"fmt"
	"sync"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
)

// version is one version of a custom resource. Its functions build their results on first use.
type version struct {
	*apiextensionsv1.CustomResourceDefinitionVersion
	resource     *resource
	groupVersion schema.GroupVersion
	shape        func() (*structural.Structural, error)
	validators   func() (*validators, error)
}

func newVersion(r *resource, declared *apiextensionsv1.CustomResourceDefinitionVersion) *version {
	v := &version{
		CustomResourceDefinitionVersion: declared, resource: r,
		groupVersion: schema.GroupVersion{Group: r.Definition.Spec.Group, Version: declared.Name},
	}
	v.shape = sync.OnceValues(v.newShape)
	v.validators = sync.OnceValues(v.newValidators)
	return v
}

func (v *version) groupVersionKind() schema.GroupVersionKind {
	return v.groupVersion.WithKind(v.resource.Names.Kind)
}

func (v *version) declaredSchema() (*apiextensionsv1.JSONSchemaProps, error) {
	if schema := v.resource.Native.Schema; schema != nil {
		return schema(v.Name)
	}
	return apiextensions.UnpackSchema(v.Schema.OpenAPIV3Schema)
}

func (v *version) unpack() (*internal.JSONSchemaProps, error) {
	declared, err := v.declaredSchema()
	if err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", v.groupVersionKind(), err)
	}
	props := &internal.JSONSchemaProps{}
	return props, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(declared, props, nil)
}

func (v *version) newShape() (*structural.Structural, error) {
	props, err := v.unpack()
	if err != nil {
		return nil, err
	}
	shape, err := structural.NewStructural(props)
	if err != nil {
		return nil, err
	}
	return shape, defaulting.PruneDefaults(shape)
}

// prune drops the fields that the schema lacks, also from the metadata of obj and of the objects embedded in it.
func (v *version) prune(obj custom) (unknown []string, err error) {
	shape, err := v.shape()
	if err != nil {
		return nil, err
	}
	metadata, hasMetadata, unknown, err := objectmeta.GetObjectMetaWithOptions(obj.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	unknown = append(unknown, pruning.PruneWithOptions(obj.Object, shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, shape)
	malformed, embedded := objectmeta.CoerceWithOptions(nil, obj.Object, shape, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if malformed != nil {
		return nil, malformed
	}
	if hasMetadata {
		err = objectmeta.SetObjectMeta(obj.Object, metadata)
	}
	return append(unknown, embedded...), err
}

func (v *version) applyDefaults(obj custom) {
	if shape, err := v.shape(); err == nil { // validation reports the error
		defaulting.Default(obj.Object, shape)
	}
	if setDefaults := v.resource.Native.Default; setDefaults != nil {
		setDefaults(obj)
	}
}

// conform returns obj pruned and, if asked, defaulted. It copies obj only if there is something to change, which is
// rare: the schema has changed since obj was stored, or obj comes from another version.
func (v *version) conform(obj custom, withDefaults bool) (custom, error) {
	shape, err := v.shape()
	if err != nil || objectConforms(obj.Object, shape, true, withDefaults) {
		return obj, err
	}
	obj = obj.DeepCopy()
	pruning.Prune(obj.Object, shape, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, shape)
	if withDefaults {
		defaulting.Default(obj.Object, shape)
	}
	return obj, nil
}

// conforms is true only if neither pruning nor, if asked, defaulting would change a value.
func conforms(value any, shape *structural.Structural, withDefaults bool) bool {
	switch value := value.(type) {
	case nil:
		return shape.Nullable
	case map[string]any:
		return objectConforms(value, shape, false, withDefaults)
	case []any:
		if shape.Items == nil {
			return shape.XPreserveUnknownFields
		}
		for _, item := range value {
			if !conforms(item, shape.Items, withDefaults) {
				return false
			}
		}
	}
	return true
}

func objectConforms(content map[string]any, shape *structural.Structural, isRoot, withDefaults bool) bool {
	for name, value := range content {
		property, declared := shape.Properties[name]
		switch {
		case (isRoot || shape.XEmbeddedResource && !declared) && (name == "apiVersion" || name == "kind" || name == "metadata"):
		case declared:
			if !conforms(value, &property, withDefaults) {
				return false
			}
		case shape.AdditionalProperties != nil && shape.AdditionalProperties.Structural != nil:
			if !conforms(value, shape.AdditionalProperties.Structural, withDefaults) {
				return false
			}
		case !shape.XPreserveUnknownFields:
			return false
		}
	}
	for name, property := range shape.Properties {
		if withDefaults && property.Default.Object != nil {
			if _, set := content[name]; !set {
				return false
			}
		}
	}
	return true
}
