package why

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/dynamic-resource-allocation/cel"
)

// inquiry reads a cluster for one answer. It reads nothing twice, and goes on without what it may not read.
type inquiry struct {
	ctx       context.Context
	objects   dynamic.Interface
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper

	lists     map[address][]*object
	singles   map[address]single
	happened  map[string]map[types.UID][]*corev1.Event // by namespace and subject
	examining map[types.UID]bool                       // owner references may form a ring
	nodes     []*corev1.Node
	free      map[corev1.ResourceName]map[string]resource.Quantity // by node
	selectors *cel.Cache
	unread    []string
	logsRead  int
}

type address struct {
	kind            schema.GroupKind
	namespace, name string
}

type single struct {
	obj     *object
	missing bool
}

func newInquiry(ctx context.Context, config *rest.Config) (*inquiry, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(served)
	groups, err := restmapper.GetAPIGroupResources(cached)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the cluster at %s: %w; check that it runs, and that the kubeconfig is the right one", config.Host, err)
	}
	return &inquiry{
		ctx: ctx, objects: objects, discovery: cached, mapper: restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), cached, nil),
		lists: map[address][]*object{}, singles: map[address]single{}, happened: map[string]map[types.UID][]*corev1.Event{}, examining: map[types.UID]bool{},
		free: map[corev1.ResourceName]map[string]resource.Quantity{},
	}, nil
}

func (in *inquiry) find(q Question) (*object, error) {
	versioned, plain := schema.ParseResourceArg(strings.ToLower(q.Type))
	kind, err := in.mapper.KindFor(plain.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = in.mapper.KindFor(*versioned)
	}
	if err != nil {
		return nil, fmt.Errorf("the cluster has no kind %q: `kubectl api-resources` lists those that it has", q.Type)
	}
	resource, err := in.resource(kind.GroupKind(), q.Namespace)
	if err != nil {
		return nil, err
	}
	obj, err := resource.Get(in.ctx, q.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && in.namespaced(kind.GroupKind()) {
		return nil, fmt.Errorf("there is no %s %q in the namespace %s: it is gone, or needs another name or -n", kind.Kind, q.Name, q.Namespace)
	} else if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no %s %q: it is gone, or has another name", kind.Kind, q.Name)
	}
	return obj, err
}

func (in *inquiry) namespaced(kind schema.GroupKind) bool {
	mapping, err := in.mapper.RESTMapping(kind)
	return err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace
}

func (in *inquiry) resource(kind schema.GroupKind, namespace string) (dynamic.ResourceInterface, error) {
	mapping, err := in.mapper.RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return in.objects.Resource(mapping.Resource).Namespace(namespace), nil
}

func (in *inquiry) noteUnread(what string, err error) {
	note := fmt.Sprintf("%s: %v", what, err)
	if err != nil && !meta.IsNoMatchError(err) && !slices.Contains(in.unread, note) {
		in.unread = append(in.unread, note)
	}
}

// get returns nil for an object that is missing or cannot be read. Only the first is known to be missing.
func (in *inquiry) get(kind schema.GroupKind, namespace, name string) (obj *object, missing bool) {
	at := address{kind, namespace, name}
	if known, ok := in.singles[at]; ok {
		return known.obj, known.missing
	}
	resource, err := in.resource(kind, namespace)
	if err == nil {
		obj, err = resource.Get(in.ctx, name, metav1.GetOptions{})
	}
	if missing = apierrors.IsNotFound(err); !missing {
		in.noteUnread(kind.Kind+" "+name, err)
	}
	in.singles[at] = single{obj, missing}
	return obj, missing
}

// list returns the objects of a namespace, or of all for "".
func (in *inquiry) list(kind schema.GroupKind, namespace string) []*object {
	objects, _ := in.tryList(kind, namespace)
	return objects
}

func (in *inquiry) tryList(kind schema.GroupKind, namespace string) (objects []*object, readable bool) {
	at := address{kind: kind, namespace: namespace}
	if known, ok := in.lists[at]; ok {
		return known, known != nil
	}
	in.lists[at] = nil
	resource, err := in.resource(kind, namespace)
	if err != nil {
		return nil, false
	}
	list, err := resource.List(in.ctx, metav1.ListOptions{})
	if err != nil {
		in.noteUnread("the "+kind.Kind+" objects", err)
		return nil, false
	}
	objects = make([]*object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	in.lists[at] = objects
	return objects, true
}

// storedKinds returns the kinds whose objects can be listed and deleted, without events.
func (in *inquiry) storedKinds() (kinds []schema.GroupKind) {
	lists, _ := in.discovery.ServerPreferredResources() // a group that does not answer shows in its APIService
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		for _, resource := range list.APIResources {
			if resource.Kind != events.Kind {
				kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind())
			}
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	return kinds
}

// owned returns the objects of some kinds that name the finding's object as an owner, oldest first.
func (f finding) owned(kinds ...schema.GroupKind) (owned []*object) {
	for _, kind := range kinds {
		for _, obj := range f.list(kind, f.Namespace) {
			if slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == f.uid }) {
				owned = append(owned, obj)
			}
		}
	}
	slices.SortStableFunc(owned, byAge)
	return owned
}

func byAge(a, b *object) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) }

// as converts an object that the server has validated, and so cannot fail.
func as[T any](obj *object) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
	return typed
}
