package registry

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// scheme shows one kind and its other versions to the field manager and admission libraries, which expect a
// runtime.Scheme. Unlike one, it never changes the object that it converts.
type scheme struct {
	registry *Registry
	kind     *kinds.Kind
}

func (s scheme) versions() []*kinds.Kind {
	if s.kind.Custom != nil {
		return s.kind.Custom.Versions
	}
	return append([]*kinds.Kind{s.kind}, s.registry.Catalog().Versions(s.kind)...)
}

func (s scheme) at(version schema.GroupVersion) (*kinds.Kind, error) {
	if s.kind.GroupVersion == version {
		return s.kind, nil
	}
	for _, kind := range s.versions() {
		if kind.GroupVersion == version {
			return kind, nil
		}
	}
	// Fields stay owned through a version that is turned off.
	rel := s.registry.settings.Release
	for _, kind := range s.registry.known {
		if kind.GroupVersion == version && kind.StoredAs() == s.kind.StoredAs() && rel.Has(kind.GroupVersionResource()) && hasTypeOf(rel, kind) {
			return kind, nil
		}
	}
	return nil, runtime.NewNotRegisteredErrForKind("pinnace", version.WithKind(s.kind.Name))
}

func (s scheme) kindOf(obj runtime.Object) (*kinds.Kind, error) {
	if stated := obj.GetObjectKind().GroupVersionKind(); stated.Version != "" {
		return s.at(stated.GroupVersion())
	}
	for _, kind := range s.versions() {
		if reflect.TypeOf(kind.New()) == reflect.TypeOf(obj) {
			return kind, nil
		}
	}
	return nil, runtime.NewNotRegisteredErrForType("pinnace", reflect.TypeOf(obj))
}

func (s scheme) New(name schema.GroupVersionKind) (runtime.Object, error) {
	kind, err := s.at(name.GroupVersion())
	if err != nil {
		return nil, err
	}
	obj := kind.New()
	obj.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	return obj, nil
}

func (s scheme) Default(obj runtime.Object) {
	if kind, err := s.kindOf(obj); err == nil {
		s.registry.applyDefaults(kind, obj.(object.Object))
	}
}

func (s scheme) ObjectKinds(obj runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	kind, err := s.kindOf(obj)
	if err != nil {
		return nil, false, err
	}
	return []schema.GroupVersionKind{kind.GroupVersionKind()}, false, nil
}

func (s scheme) Recognizes(name schema.GroupVersionKind) bool {
	_, err := s.at(name.GroupVersion())
	return err == nil && name.Kind == s.kind.Name
}

func (s scheme) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	version, ok := target.(schema.GroupVersion)
	if !ok {
		return nil, fmt.Errorf("cannot convert to %s", target.Identifier())
	}
	to, err := s.at(version)
	if err != nil {
		return nil, err
	}
	return s.convert(in, to)
}

func (s scheme) Convert(in, out, _ any) error {
	source, target := in.(runtime.Object), out.(runtime.Object)
	to, err := s.kindOf(target)
	if err != nil {
		return err
	}
	converted, err := s.convert(source, to)
	if err == nil {
		reflect.ValueOf(target).Elem().Set(reflect.ValueOf(converted).Elem())
	}
	return err
}

func (s scheme) convert(in runtime.Object, to *kinds.Kind) (object.Object, error) {
	from, err := s.kindOf(in)
	if err != nil {
		return nil, err
	}
	obj := in.(object.Object)
	if loose, ok := in.(*unstructured.Unstructured); ok && from.Custom == nil {
		obj = from.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(loose.Object, obj); err != nil {
			return nil, err
		}
	}
	if from != to {
		if obj, err = from.ToStored(obj); err != nil {
			return nil, err
		}
		if obj, err = to.FromStored(obj); err != nil {
			return nil, err
		}
	}
	if obj.GetObjectKind().GroupVersionKind() == to.GroupVersionKind() {
		return obj, nil
	}
	return object.WithKind(obj, to.GroupVersionKind()), nil
}

func (scheme) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}

func (s scheme) GetObjectCreater() runtime.ObjectCreater     { return s }
func (s scheme) GetObjectTyper() runtime.ObjectTyper         { return s }
func (s scheme) GetObjectDefaulter() runtime.ObjectDefaulter { return s }
func (s scheme) GetObjectConvertor() runtime.ObjectConvertor { return s }

func (s scheme) GetEquivalentResourceMapper() runtime.EquivalentResourceMapper {
	return equivalents{s.registry.Catalog()}
}

// equivalents finds the other routes to the same objects, for admission rules with matchPolicy Equivalent.
type equivalents struct{ catalog *Catalog }

func (e equivalents) EquivalentResourcesFor(resource schema.GroupVersionResource, subresource string) []schema.GroupVersionResource {
	kind := e.catalog.ByResource(resource)
	if kind == nil {
		return nil
	}
	var resources []schema.GroupVersionResource
	for _, version := range e.catalog.Versions(kind) {
		if (Target{Kind: version, Subresource: subresource}).BodyKind() != nil {
			resources = append(resources, version.GroupVersionResource())
		}
	}
	return resources
}

func (e equivalents) KindFor(resource schema.GroupVersionResource, subresource string) schema.GroupVersionKind {
	if kind := e.catalog.ByResource(resource); kind != nil {
		if body := (Target{Kind: kind, Subresource: subresource}).BodyKind(); body != nil {
			return body.GroupVersionKind()
		}
	}
	return schema.GroupVersionKind{}
}
