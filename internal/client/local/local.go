// Package local is the client for components in the server's own process. It serializes nothing and caches nothing:
// reads return the store's objects.
package local

import (
	"context"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/audit"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

type localClient struct {
	registry *registry.Registry
	user     user.Info
	manager  string
	auditor  *audit.Auditor // nil if there is no audit
	term     int64          // zero unless it is a leader's
}

// New returns a client that acts as identity.
func New(r *registry.Registry, identity client.Identity) client.Interface {
	return &localClient{registry: r, user: &user.DefaultInfo{Name: identity.User, Groups: identity.Groups}, manager: identity.Manager}
}

func (c *localClient) As(identity client.Identity) client.Interface {
	return InTerm(NewAudited(c.registry, identity, c.auditor), c.term)
}

func (c *localClient) target(r client.Resource, subresource, namespace, name string) (registry.Target, error) {
	t := registry.Target{Kind: c.registry.Catalog().Serving(r.GroupVersionResource), Namespace: namespace, Name: name, Subresource: subresource}
	if t.Kind == nil || t.BodyKind() == nil {
		return t, apierrors.NewGenericServerResponse(http.StatusNotFound, "", r.GroupResource(), name, "", 0, false)
	}
	if !t.Kind.Namespaced {
		t.Namespace = ""
	}
	return t, nil
}

// source is target for a read. Components know a resource in its stored version, whichever is served.
func (c *localClient) source(r client.Resource, namespace, name string) (registry.Target, error) {
	t, err := c.target(r, "", namespace, name)
	if err == nil && standsIn(t.Kind, r) {
		unconverted := *t.Kind
		unconverted.Storage = nil
		t.Kind = &unconverted
	}
	return t, err
}

func standsIn(kind *kinds.Kind, r client.Resource) bool {
	return kind.GroupVersion.Version != r.Version
}

// inServedVersion makes a write in the version that is served, as admission and field ownership must see it. The
// object is nil for a patch, which must then fit both versions.
func (c *localClient) inServedVersion(r client.Resource, obj client.Object, do func(client.Object) (client.Object, error)) (_ client.Object, err error) {
	kind := c.registry.Catalog().Serving(r.GroupVersionResource)
	if kind == nil || !standsIn(kind, r) {
		return do(obj)
	}
	if obj != nil {
		obj = inVersion(kind, obj)
	}
	if obj, err = do(obj); err != nil {
		return nil, err
	}
	return kind.ToStored(obj)
}

func (c *localClient) Get(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	t, err := c.source(r, namespace, name)
	if err != nil {
		return nil, err
	}
	return c.registry.Get(ctx, t, "")
}

func (c *localClient) GetLatest(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	if err := c.registry.CatchUp(ctx); err != nil {
		return nil, err
	}
	return c.Get(ctx, r, namespace, name)
}

func (c *localClient) List(_ context.Context, r client.Resource, namespace string) ([]client.Object, error) {
	t, err := c.source(r, namespace, "")
	if err != nil {
		return nil, nil // an API that is turned off has no objects
	}
	return c.registry.All(t.Kind, t.Namespace)
}

func (c *localClient) Lookup(_ context.Context, r client.Resource, index *client.Index, key string) ([]client.Object, error) {
	t, err := c.source(r, "", "")
	if err != nil {
		return nil, nil // an API that is turned off has no objects
	}
	return c.registry.Lookup(t.Kind, index, key)
}

// Subscribe gives custom resources in their stored version: a conversion webhook must not hold up a commit.
func (c *localClient) Subscribe(ctx context.Context, r client.Resource, handler client.Handler) error {
	t, err := c.source(r, "", "")
	if err != nil {
		return err
	}
	c.registry.Subscribe(ctx, t.Kind, func(old, current object.Object) { handler(inVersion(t.Kind, old), inVersion(t.Kind, current)) })
	return nil
}

func inVersion(kind *kinds.Kind, stored object.Object) object.Object {
	if stored == nil || kind.Custom != nil || kind.Storage != nil && kind.Storage.Packed {
		return stored
	}
	obj, _ := kind.FromStored(stored) // built-in conversions cannot fail
	return obj
}

func (c *localClient) SubscribeResources(ctx context.Context, handler func([]client.Resource)) error {
	c.registry.SubscribeCatalog(ctx, func(catalog *registry.Catalog) {
		var resources []client.Resource
		for _, kind := range catalog.Kinds() {
			versions := catalog.Versions(kind)
			stored := max(0, slices.IndexFunc(versions, func(k *kinds.Kind) bool { return k.Storage == nil }))
			if !kind.Transient && versions[stored] == kind {
				resources = append(resources, client.Resource{GroupVersionResource: kind.GroupVersionResource(), Kind: kind.Name, Namespaced: kind.Namespaced})
			}
		}
		handler(resources)
	})
	return nil
}

// write runs one write as this client's user.
func write[T any](ctx context.Context, c *localClient, verb string, r client.Resource, subresource, namespace, name string, body any, do func(context.Context, registry.Write) (T, error)) (result T, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	t, err := c.target(r, subresource, namespace, name)
	if err != nil {
		return result, err
	}
	ctx, w := request.WithUser(ctx, c.user), registry.Write{Target: t, Manager: c.manager}
	if c.term != 0 {
		ctx = registry.WithTerm(ctx, c.term)
	}
	if c.auditor == nil {
		return do(ctx, w)
	}
	ctx, record := c.beginAudit(ctx, verb, t, body)
	result, err = do(ctx, w)
	endAudit(record, verb, t, result, err)
	return result, err
}

func ownCopy(obj client.Object) client.Object {
	obj = object.Copy(obj)
	object.ClearKind(obj)
	return obj
}

func (c *localClient) Create(ctx context.Context, r client.Resource, obj client.Object) (client.Object, error) {
	return c.inServedVersion(r, obj, func(obj client.Object) (client.Object, error) {
		return write(ctx, c, "create", r, "", obj.GetNamespace(), "", obj, func(ctx context.Context, w registry.Write) (client.Object, error) {
			return c.registry.Create(ctx, w, ownCopy(obj))
		})
	})
}

func (c *localClient) Update(ctx context.Context, r client.Resource, subresource string, obj client.Object) (client.Object, error) {
	return c.inServedVersion(r, obj, func(obj client.Object) (client.Object, error) {
		result, err := write(ctx, c, "update", r, subresource, obj.GetNamespace(), obj.GetName(), obj, func(ctx context.Context, w registry.Write) (registry.Result, error) {
			return c.registry.Update(ctx, w, obj)
		})
		return result.Object, err
	})
}

func (c *localClient) Patch(ctx context.Context, r client.Resource, subresource, namespace, name string, patchType types.PatchType, patch []byte) (client.Object, error) {
	return c.inServedVersion(r, nil, func(client.Object) (client.Object, error) {
		result, err := write(ctx, c, "patch", r, subresource, namespace, name, patch, func(ctx context.Context, w registry.Write) (registry.Result, error) {
			return c.registry.Patch(ctx, w, patchType, patch, true)
		})
		return result.Object, err
	})
}

func (c *localClient) Delete(ctx context.Context, r client.Resource, namespace, name string, options metav1.DeleteOptions) error {
	_, err := write(ctx, c, "delete", r, "", namespace, name, &options, func(ctx context.Context, w registry.Write) (registry.Deletion, error) {
		return c.registry.Delete(ctx, w.Target, options)
	})
	return err
}

func (c *localClient) Post(ctx context.Context, r client.Resource, subresource, namespace, name string, body client.Object) (runtime.Object, error) {
	return write(ctx, c, "create", r, subresource, namespace, name, body, func(ctx context.Context, w registry.Write) (runtime.Object, error) {
		return c.registry.Post(ctx, w, ownCopy(body))
	})
}
