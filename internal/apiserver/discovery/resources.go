package discovery

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// resourcesOf lists a kind and its subresources.
func resourcesOf(kind *kinds.Kind) []metav1.APIResource {
	resources := []metav1.APIResource{{
		Name: kind.Resource, SingularName: kind.Singular, Namespaced: kind.Namespaced, Kind: kind.Name,
		Verbs: kind.Verbs, ShortNames: kind.ShortNames, Categories: kind.Categories, StorageVersionHash: storageHash(kind),
	}}
	add := func(name string, body schema.GroupVersionKind, verbs []string) {
		resource := metav1.APIResource{Name: kind.Resource + "/" + name, Namespaced: kind.Namespaced, Kind: body.Kind, Verbs: verbs}
		if body.GroupVersion() != kind.GroupVersion {
			resource.Group, resource.Version = body.Group, body.Version
		}
		resources = append(resources, resource)
	}
	names := slices.Collect(maps.Keys(kind.Subresources))
	if kind.Scale != nil {
		names = append(names, "scale")
	}
	for _, action := range kind.Actions {
		names = append(names, action.Resource)
	}
	for _, name := range names {
		target := registry.Target{Kind: kind, Subresource: name}
		add(name, target.BodyKind().GroupVersionKind(), target.Verbs())
	}
	for _, stream := range kind.Streams {
		add(stream.Name, kind.GroupVersion.WithKind(stream.Kind), stream.Verbs)
	}
	slices.SortFunc(resources, func(a, b metav1.APIResource) int { return cmp.Compare(a.Name, b.Name) })
	return resources
}

// storageHash changes when the stored version does, which is how migration tools learn of it.
func storageHash(kind *kinds.Kind) string {
	if kind.Transient {
		return ""
	}
	stored := kind.GroupVersionKind()
	if kind.Storage != nil && !kind.Storage.Kind.Empty() {
		stored = kind.Storage.Kind
	}
	sum := sha256.Sum256([]byte(stored.Group + "/" + stored.Version + "/" + stored.Kind))
	return base64.StdEncoding.EncodeToString(sum[:8])
}

// Aggregate turns a version's flat list of resources into the nested form of aggregated discovery.
func Aggregate(resources []metav1.APIResource) []apidiscoveryv2.APIResourceDiscovery {
	var nested []apidiscoveryv2.APIResourceDiscovery
	for _, resource := range resources {
		name, subresource, isSubresource := strings.Cut(resource.Name, "/")
		i := slices.IndexFunc(nested, func(r apidiscoveryv2.APIResourceDiscovery) bool { return r.Resource == name })
		if i < 0 {
			scope := apidiscoveryv2.ScopeCluster
			if resource.Namespaced {
				scope = apidiscoveryv2.ScopeNamespace
			}
			i, nested = len(nested), append(nested, apidiscoveryv2.APIResourceDiscovery{Resource: name, Scope: scope, ResponseKind: &metav1.GroupVersionKind{}})
		}
		parent, body := &nested[i], &metav1.GroupVersionKind{Group: resource.Group, Version: resource.Version, Kind: resource.Kind}
		if isSubresource {
			parent.Subresources = append(parent.Subresources, apidiscoveryv2.APISubresourceDiscovery{Subresource: subresource, ResponseKind: body, Verbs: resource.Verbs})
			continue
		}
		parent.ResponseKind, parent.SingularResource, parent.Verbs = body, resource.SingularName, resource.Verbs
		parent.ShortNames, parent.Categories = resource.ShortNames, resource.Categories
	}
	return nested
}
