package apiserver

import (
	"context"
	"net/http"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// Computed is a kind that can only be read, and whose objects are made for each request from those of a stored
// resource. It is not in the catalog, and so has no APIService that would be in the way of a user's own.
type Computed struct {
	Kind *kinds.Kind
	// Subjects is the resource that names, namespaces and selectors refer to.
	Subjects schema.GroupVersionResource
	// Compute leaves out the subjects of which it has nothing to say.
	Compute func(ctx context.Context, subjects []object.Object) []object.Object
}

// kindAt returns the kind that is served at a route, or nil.
func (s *server) kindAt(route schema.GroupVersionResource) (*kinds.Kind, *Computed) {
	if kind := s.Registry.Catalog().ByResource(route); kind != nil {
		return kind, nil
	}
	for i, computed := range s.Computed {
		if computed.Kind.GroupVersionResource() == route {
			return computed.Kind, &s.Computed[i]
		}
	}
	return nil, nil
}

// readComputed answers a get or a list. A list is never split into pages.
func (c *call) readComputed() error {
	ctx, subjects := c.r.Context(), c.target
	subjects.Kind = c.Registry.Catalog().ByResource(c.computed.Subjects)
	if c.verb == "get" {
		subject, err := c.Registry.Get(ctx, subjects, "")
		if err != nil {
			return err
		}
		if found := c.computed.Compute(ctx, []object.Object{subject}); len(found) > 0 {
			return c.sendObject(http.StatusOK, found[0])
		}
		return apierrors.NewNotFound(c.target.Kind.GroupResource(), path.Join(subjects.Namespace, subjects.Name))
	}
	query, err := c.query()
	if err != nil {
		return err
	}
	list, err := c.Registry.List(ctx, subjects, registry.Query{LabelSelector: query.LabelSelector, FieldSelector: query.FieldSelector})
	if err != nil {
		return err
	}
	return c.sendList(&registry.List{Items: c.computed.Compute(ctx, list.Items)})
}
