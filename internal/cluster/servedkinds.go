package cluster

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/openapi"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// servedKinds describes what is served now to admission policies, which may name any version of any kind.
type servedKinds struct {
	registry *registry.Registry
	schemas  *openapi.Resolver
}

func (c *Cluster) servedKinds() servedKinds {
	return servedKinds{c.registry, &openapi.Resolver{Release: c.release}}
}

func (s servedKinds) ResourceOf(name schema.GroupVersionKind) (client.Resource, bool) {
	kind := s.registry.Catalog().ByKind(name)
	if kind == nil {
		return client.Resource{}, false
	}
	return client.Resource{GroupVersionResource: kind.GroupVersionResource(), Kind: kind.Name, Namespaced: kind.Namespaced}, true
}

func (s servedKinds) KindOf(resource schema.GroupVersionResource) (schema.GroupVersionKind, bool) {
	kind := s.registry.Catalog().ByResource(resource)
	if kind == nil {
		return schema.GroupVersionKind{}, false
	}
	return kind.GroupVersionKind(), true
}

func (s servedKinds) ResolveSchema(name schema.GroupVersionKind) (*spec.Schema, error) {
	kind := s.registry.Catalog().ByKind(name)
	if kind == nil {
		return nil, resolver.ErrSchemaNotFound
	}
	return s.schemas.Resolve(kind)
}
