package registry

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Catalog is the kinds that are served at one moment. It never changes: the registry replaces it.
type Catalog struct {
	kinds      []*kinds.Kind
	byResource map[schema.GroupVersionResource]*kinds.Kind
	byKind     map[schema.GroupVersionKind]*kinds.Kind
	byStorage  map[schema.GroupResource][]*kinds.Kind
}

func newCatalog(served []*kinds.Kind) *Catalog {
	c := &Catalog{
		byResource: make(map[schema.GroupVersionResource]*kinds.Kind, len(served)),
		byKind:     make(map[schema.GroupVersionKind]*kinds.Kind, len(served)),
		byStorage:  make(map[schema.GroupResource][]*kinds.Kind, len(served)),
	}
	builtInVersions := map[schema.GroupVersion]bool{}
	for _, kind := range served {
		if kind.Custom == nil {
			builtInVersions[kind.GroupVersion] = true
		} else if builtInVersions[kind.GroupVersion] {
			continue // a definition cannot add to, or take over, a built-in group version
		}
		c.kinds = append(c.kinds, kind)
		c.byResource[kind.GroupVersionResource()] = kind
		c.byKind[kind.GroupVersionKind()] = kind
		c.byStorage[kind.StoredAs()] = append(c.byStorage[kind.StoredAs()], kind)
	}
	return c
}

// Kinds returns the built-in kinds and then the custom ones. The slice is shared.
func (c *Catalog) Kinds() []*kinds.Kind { return c.kinds }

// ByResource returns the kind served at a route, or nil.
func (c *Catalog) ByResource(resource schema.GroupVersionResource) *kinds.Kind {
	return c.byResource[resource]
}

// Serving is ByResource, except that where a stored version is not served it returns another that is.
func (c *Catalog) Serving(resource schema.GroupVersionResource) *kinds.Kind {
	if kind := c.byResource[resource]; kind != nil {
		return kind
	}
	for _, kind := range c.byStorage[resource.GroupResource()] {
		if kind.Custom == nil && kind.GroupResource() == resource.GroupResource() && storedKind(kind).Version == resource.Version {
			return kind
		}
	}
	return nil
}

// ByKind returns the kind of this name and version, or nil.
func (c *Catalog) ByKind(kind schema.GroupVersionKind) *kinds.Kind { return c.byKind[kind] }

// Versions returns all the kinds that serve the same objects as this one.
func (c *Catalog) Versions(kind *kinds.Kind) []*kinds.Kind { return c.byStorage[kind.StoredAs()] }

// Catalog returns what is served now.
func (r *Registry) Catalog() *Catalog { return r.catalog.Load() }

// SetCustomKinds replaces the kinds of one CustomResourceDefinition. They are served when it returns.
func (r *Registry) SetCustomKinds(definition string, served []*kinds.Kind) {
	r.catalogMu.Lock()
	defer r.catalogMu.Unlock()
	if r.custom[definition] = served; len(served) == 0 {
		delete(r.custom, definition)
	}
	all := slices.Clone(r.builtIn)
	for _, name := range slices.Sorted(maps.Keys(r.custom)) {
		all = append(all, r.custom[name]...)
	}
	catalog := newCatalog(all)
	r.catalog.Store(catalog)
	for handler := range r.onCatalogs {
		(*handler)(catalog)
	}
}

// SubscribeCatalog reports the catalog before it returns, and each later one until ctx ends. The handler must not
// wait or write.
func (r *Registry) SubscribeCatalog(ctx context.Context, handler func(*Catalog)) {
	r.catalogMu.Lock()
	defer r.catalogMu.Unlock()
	r.onCatalogs[&handler] = struct{}{}
	context.AfterFunc(ctx, func() {
		r.catalogMu.Lock()
		defer r.catalogMu.Unlock()
		delete(r.onCatalogs, &handler)
	})
	handler(r.Catalog())
}

// servedBy leaves out the kinds and subresources that a release does not serve.
func servedBy(rel *release.Release, all []*kinds.Kind) []*kinds.Kind {
	var served []*kinds.Kind
	for _, kind := range all {
		resource := kind.GroupVersionResource()
		if !rel.Serves(resource, "") || !hasTypeOf(rel, kind) {
			continue
		}
		own := *kind
		if !rel.AtLeast(kind.DeprecatedIn) {
			own.Deprecation, own.RemovedIn = "", ""
		}
		absent := func(c kinds.Column[object.Object]) bool { return c.Minors != "" && !rel.Within(c.Minors) }
		if slices.ContainsFunc(kind.Columns, absent) {
			own.Columns = slices.DeleteFunc(slices.Clone(kind.Columns), absent)
		}
		own.Subresources = maps.Clone(kind.Subresources)
		maps.DeleteFunc(own.Subresources, func(name string, _ kinds.Rules[object.Object]) bool { return !rel.Serves(resource, name) })
		served = append(served, &own)
	}
	return served
}

func hasTypeOf(rel *release.Release, kind *kinds.Kind) bool {
	return rel.AtLeast(kind.Since) && (kind.Until == 0 || rel.Minor() <= kind.Until)
}

// StoredTypes tells the store which Go type holds a kind. It covers kinds that are not served, too, so that
// turning an API off loses none of its objects.
func StoredTypes(all []*kinds.Kind) func(schema.GroupVersionKind) object.Object {
	byKind := make(map[schema.GroupVersionKind]*kinds.Kind, len(all))
	for _, kind := range all {
		byKind[kind.GroupVersionKind()] = kind
	}
	return func(name schema.GroupVersionKind) object.Object {
		if kind := byKind[name]; kind != nil {
			return kind.New()
		}
		return nil
	}
}

// Adopt returns what fits a stored built-in object to a release, since another may have written it: it loses the fields
// that the release lacks, and gains its defaults. The stored data stays as it is until the object is next written.
func Adopt(rel *release.Release, all []*kinds.Kind) func(schema.GroupVersionKind, object.Object) {
	defaults := map[schema.GroupVersionKind]func(*release.Release, object.Object){}
	for _, kind := range all {
		if kind.Storage == nil {
			defaults[kind.GroupVersionKind()] = kind.Default
		}
	}
	return func(name schema.GroupVersionKind, obj object.Object) {
		rel.DropUnknownFields(obj)
		if setDefaults := defaults[name]; setDefaults != nil {
			setDefaults(rel, obj)
		}
	}
}
