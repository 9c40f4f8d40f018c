// Package client is all that controllers, the scheduler and the node agent know of the API server.
// Package local implements it in process, and package remote over HTTP.
package client

import (
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Object is an API object. One that a client returns is shared: copy it before changing it. Built-in kinds
// have their k8s.io/api type and an empty TypeMeta; custom resources are *unstructured.Unstructured.
type Object = object.Object

// Resource names a served resource.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// GroupVersionKind identifies the resource's objects, as in an owner reference.
func (r Resource) GroupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(r.Kind)
}

// Identity is who a client acts as.
type Identity struct {
	User    string
	Groups  []string
	Manager string // the name in managedFields
}

// Handler is told of one change: old is nil for an addition, and current is nil for a removal. Calls for one
// resource come in order. A handler may read, but must neither write nor wait: it should only queue work.
type Handler func(old, current Object)

// Index finds objects by keys that it computes.
type Index = object.Index

// Interface reads and writes API objects. Reads are answered from memory, and reflect every write that has
// returned through this client or one derived from it. Errors are API status errors.
type Interface interface {
	// As returns a client that acts as someone else.
	As(identity Identity) Interface

	Get(ctx context.Context, r Resource, namespace, name string) (Object, error)
	// List returns a namespace's objects, or all for "", ordered by namespace and name.
	List(ctx context.Context, r Resource, namespace string) ([]Object, error)
	// Lookup returns the objects that have this key in the index, in no fixed order.
	Lookup(ctx context.Context, r Resource, index *Index, key string) ([]Object, error)
	// Subscribe reports each existing object as an addition before it returns, and then every change until ctx ends.
	Subscribe(ctx context.Context, r Resource, handler Handler) error
	// SubscribeResources reports the stored resources, one version of each, before it returns, and again after each
	// change until ctx ends. The handler must not wait.
	SubscribeResources(ctx context.Context, handler func([]Resource)) error
	// GetLatest is Get that also reflects the writes of all other clients.
	GetLatest(ctx context.Context, r Resource, namespace, name string) (Object, error)
	// GetScale reads the scale subresource, as GetLatest would.
	GetScale(ctx context.Context, r Resource, namespace, name string) (*autoscalingv1.Scale, error)

	// The writes leave their arguments unchanged. An empty subresource means the resource itself.

	Create(ctx context.Context, r Resource, obj Object) (Object, error)
	Update(ctx context.Context, r Resource, subresource string, obj Object) (Object, error)
	Patch(ctx context.Context, r Resource, subresource, namespace, name string, patchType types.PatchType, patch []byte) (Object, error)
	Delete(ctx context.Context, r Resource, namespace, name string, options metav1.DeleteOptions) error
	// Post sends a body to a subresource such as binding or token, and returns the answer.
	Post(ctx context.Context, r Resource, subresource, namespace, name string, body Object) (runtime.Object, error)
}
