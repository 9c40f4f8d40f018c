package remote

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	eventsv1 "k8s.io/api/events/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

var definitions = client.Resource{
	GroupVersionResource: apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), Kind: "CustomResourceDefinition",
}

// SubscribeResources asks discovery once. It learns of custom resources from their definitions, which can be
// watched, and which discovery lags behind.
func (c *connection) SubscribeResources(ctx context.Context, handler func([]client.Resource)) error {
	resources, err := c.discover()
	if err != nil {
		return err
	}
	var mu sync.Mutex
	live := false
	publish := func() {
		handler(slices.SortedFunc(maps.Values(resources), func(a, b client.Resource) int { return cmp.Compare(a.String(), b.String()) }))
	}
	err = c.Subscribe(ctx, definitions, func(old, current client.Object) {
		mu.Lock()
		defer mu.Unlock()
		name := schema.ParseGroupResource(cmp.Or(current, old).GetName())
		before := resources[name]
		if resources[name] = servedBy(current); resources[name] == (client.Resource{}) {
			delete(resources, name)
		}
		if live && resources[name] != before {
			publish()
		}
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	live = true
	publish()
	return nil
}

func (c *connection) discover() (map[schema.GroupResource]client.Resource, error) {
	discoverer, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	lists, err := discoverer.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // one broken aggregated API must not hide the rest
		return nil, err
	}
	resources := map[schema.GroupResource]client.Resource{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, lists) {
		groupVersion, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil || groupVersion.Group == eventsv1.GroupName { // which serves the core group's events
			continue
		}
		for _, found := range list.APIResources {
			r := client.Resource{GroupVersionResource: groupVersion.WithResource(found.Name), Kind: found.Kind, Namespaced: found.Namespaced}
			resources[r.GroupResource()] = r
		}
	}
	return resources, nil
}

// servedBy gives a definition's resource, in its stored version if that is served, or the zero Resource if none is.
func servedBy(obj client.Object) (r client.Resource) {
	raw, _ := obj.(*unstructured.Unstructured)
	var definition apiextensionsv1.CustomResourceDefinition
	if raw == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &definition) != nil {
		return r
	}
	established := slices.ContainsFunc(definition.Status.Conditions, func(c apiextensionsv1.CustomResourceDefinitionCondition) bool {
		return c.Type == apiextensionsv1.Established && c.Status == apiextensionsv1.ConditionTrue
	})
	for _, version := range definition.Spec.Versions {
		if established && version.Served && (version.Storage || r.Version == "") {
			r.Group, r.Version, r.Resource = definition.Spec.Group, version.Name, definition.Spec.Names.Plural
			r.Kind, r.Namespaced = definition.Status.AcceptedNames.Kind, definition.Spec.Scope == apiextensionsv1.NamespaceScoped
		}
	}
	return r
}
