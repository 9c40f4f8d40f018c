package cluster

import (
	"fmt"
	"slices"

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

// FindResource returns the served resource of a name such as "deployments.apps". A name without a group means the core
// group, or else the only one that has it.
func (c *Cluster) FindResource(name string) (schema.GroupResource, error) {
	wanted := schema.ParseGroupResource(name)
	var found []schema.GroupResource
	for _, kind := range c.registry.Catalog().Kinds() {
		if resource := kind.GroupResource(); resource == wanted {
			return resource, nil
		} else if resource.Resource == name && !slices.Contains(found, resource) {
			found = append(found, resource)
		}
	}
	switch len(found) {
	case 0:
		return wanted, fmt.Errorf("the cluster serves no resource %q: give its plural in lower case, such as deployments.apps", name)
	case 1:
		return found[0], nil
	}
	return wanted, fmt.Errorf("several groups have %q: choose from %v", name, found)
}
