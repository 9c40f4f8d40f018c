// Package remote is the client for components that reach an API server over HTTP, be it Pinnace or Kubernetes.
//
// Reads come from a mirror of each resource, which is started on first use. A write returns once the mirror shows
// it. Kinds that client-go has types for are typed, and all others are *unstructured.Unstructured.
package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// connection is what a client shares with all those derived from it.
type connection struct {
	ctx    context.Context
	config *rest.Config
	http   *http.Client
	// selectors narrow what is mirrored of some resources, by field. They are set before the first request.
	selectors map[client.Resource]string

	mu        sync.Mutex
	endpoints map[client.Resource]*endpoint
	mirrors   map[client.Resource]*mirror
}

type remoteClient struct {
	*connection
	identity client.Identity // with no User, the configuration's own
}

// New returns a client whose mirrors run until ctx ends. All reads use the credentials in config. So do writes,
// except those of a client from As, for which these credentials must be allowed to impersonate.
func New(ctx context.Context, config *rest.Config) (client.Interface, error) {
	c, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	return &remoteClient{connection: c}, nil
}

func connect(ctx context.Context, config *rest.Config) (*connection, error) {
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		config.QPS = -1 // client-go's default of five requests a second would starve a controller
	}
	if config.WarningHandler == nil && config.WarningHandlerWithContext == nil {
		config.WarningHandler = rest.NoWarnings{}
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection to %s: %w", config.Host, err)
	}
	return &connection{
		ctx: ctx, config: config, http: httpClient, selectors: map[client.Resource]string{},
		endpoints: map[client.Resource]*endpoint{}, mirrors: map[client.Resource]*mirror{},
	}, nil
}

func (c *remoteClient) As(identity client.Identity) client.Interface {
	return &remoteClient{connection: c.connection, identity: identity}
}

func (c *connection) Get(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	m, err := c.mirror(ctx, r)
	if err != nil {
		return nil, err
	}
	return m.find(r, namespace, name)
}

func (m *mirror) find(r client.Resource, namespace, name string) (client.Object, error) {
	if obj := m.get(keyOf(r, namespace, name)); obj != nil {
		return obj, nil
	}
	return nil, apierrors.NewNotFound(r.GroupResource(), name)
}

func (c *connection) List(ctx context.Context, r client.Resource, namespace string) ([]client.Object, error) {
	m, err := c.mirror(ctx, r)
	if err != nil {
		return nil, unlessUnserved(err)
	}
	return m.list(keyOf(r, namespace, "").Namespace), nil
}

func (c *connection) Lookup(ctx context.Context, r client.Resource, index *client.Index, key string) ([]client.Object, error) {
	m, err := c.mirror(ctx, r)
	if err != nil {
		return nil, unlessUnserved(err)
	}
	return m.lookup(index, key), nil
}

// unlessUnserved lets an API that is turned off count as having no objects.
func unlessUnserved(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c *connection) Subscribe(ctx context.Context, r client.Resource, handler client.Handler) error {
	for {
		m, err := c.mirror(ctx, r)
		if err != nil || m.subscribe(ctx, handler) {
			return err
		}
	}
}

func (c *connection) GetLatest(ctx context.Context, r client.Resource, namespace, name string) (client.Object, error) {
	e, err := c.endpoint(r)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, apierrors.NewNotFound(r.GroupResource(), name)
	}
	return asObject(e.request(http.MethodGet, namespace).Name(name).Do(ctx).Get())
}

func keyOf(r client.Resource, namespace, name string) types.NamespacedName {
	if !r.Namespaced {
		namespace = ""
	}
	return types.NamespacedName{Namespace: namespace, Name: name}
}

func asObject(answer runtime.Object, err error) (client.Object, error) {
	if err != nil {
		return nil, err
	}
	obj, ok := answer.(client.Object)
	if !ok {
		return nil, apierrors.NewInternalError(fmt.Errorf("the server answered with a %T, not an object", answer))
	}
	object.ClearKind(obj)
	return obj, nil
}

// send makes one write as this client's identity.
func (c *remoteClient) send(ctx context.Context, r client.Resource, verb, namespace string, complete func(*rest.Request)) (runtime.Object, error) {
	e, err := c.endpoint(r)
	if err != nil {
		return nil, err
	}
	request := e.request(verb, namespace)
	if c.identity.User != "" {
		request.SetHeader(transport.ImpersonateUserHeader, c.identity.User).SetHeader(transport.ImpersonateGroupHeader, c.identity.Groups...)
	}
	if c.identity.Manager != "" && verb != http.MethodDelete {
		request.Param("fieldManager", c.identity.Manager)
	}
	complete(request)
	return request.Do(ctx).Get()
}

// store makes a write whose answer is the object, or a view of it with the same version.
func (c *remoteClient) store(ctx context.Context, r client.Resource, verb, namespace string, complete func(*rest.Request)) (client.Object, error) {
	obj, err := asObject(c.send(ctx, r, verb, namespace, complete))
	if err != nil {
		return nil, err
	}
	if m := c.running(r); m != nil {
		m.awaitVersion(ctx, obj.GetResourceVersion())
	}
	// A write that takes away the last finalizer removes the object, and is answered with its last version.
	if obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 {
		c.catchUp(ctx, r, namespace, obj.GetName())
	}
	return obj, nil
}

func (c *remoteClient) Create(ctx context.Context, r client.Resource, obj client.Object) (client.Object, error) {
	// Bodies are copies because the encoder sets their kind in place.
	return c.store(ctx, r, http.MethodPost, obj.GetNamespace(), func(request *rest.Request) { request.Body(object.Shallow(obj)) })
}

func (c *remoteClient) Update(ctx context.Context, r client.Resource, subresource string, obj client.Object) (client.Object, error) {
	return c.store(ctx, r, http.MethodPut, obj.GetNamespace(), func(request *rest.Request) {
		at(request, obj.GetName(), subresource).Body(object.Shallow(obj))
	})
}

func (c *remoteClient) Patch(ctx context.Context, r client.Resource, subresource, namespace, name string, patchType types.PatchType, patch []byte) (client.Object, error) {
	return c.store(ctx, r, http.MethodPatch, namespace, func(request *rest.Request) {
		if patchType == types.ApplyYAMLPatchType {
			request.Param("force", "true") // a controller cannot ask anyone about a conflict
		}
		at(request, name, subresource).SetHeader("Content-Type", string(patchType)).Body(patch)
	})
}

func (c *remoteClient) Delete(ctx context.Context, r client.Resource, namespace, name string, options metav1.DeleteOptions) error {
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	// An object that the mirror has yet to see would otherwise show up after its deletion.
	if m := c.running(r); m != nil && m.get(keyOf(r, namespace, name)) == nil {
		c.catchUp(ctx, r, namespace, name)
	}
	_, err = c.send(ctx, r, http.MethodDelete, namespace, func(request *rest.Request) {
		request.Name(name).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	})
	if err == nil {
		c.catchUp(ctx, r, namespace, name)
	}
	return err
}

func (c *remoteClient) Post(ctx context.Context, r client.Resource, subresource, namespace, name string, body client.Object) (runtime.Object, error) {
	answer, err := c.send(ctx, r, http.MethodPost, namespace, func(request *rest.Request) {
		if request.Body(object.Shallow(body)); name != "" { // A review has no name.
			at(request, name, subresource)
		}
	})
	if err != nil {
		return nil, err
	}
	if _, changed := answer.(*metav1.Status); changed { // as by a binding or an eviction
		c.catchUp(ctx, r, namespace, name)
	}
	return answer, nil
}

func at(request *rest.Request, name, subresource string) *rest.Request {
	if request.Name(name); subresource != "" {
		request.SubResource(subresource)
	}
	return request
}

// catchUp waits for the mirror after a write whose answer has no version. The write has succeeded, so if the server
// cannot be asked now, that is no reason to say otherwise.
func (c *connection) catchUp(ctx context.Context, r client.Resource, namespace, name string) {
	m := c.running(r)
	if m == nil {
		return
	}
	m.await(ctx, func() bool { return isClosed(m.filled) })
	key := keyOf(r, namespace, name)
	known := m.get(key)
	switch latest, err := c.GetLatest(ctx, r, namespace, name); {
	case err == nil:
		m.awaitVersion(ctx, latest.GetResourceVersion())
	case apierrors.IsNotFound(err) && known != nil:
		m.await(ctx, func() bool { return m.objects[key] == nil || m.objects[key].GetUID() != known.GetUID() })
	}
}
