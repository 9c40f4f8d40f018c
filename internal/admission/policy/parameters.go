package policy

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/client-go/tools/cache"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// findParameters tells a hook where its parameters are, if its policy takes any.
func (p *plugin) findParameters(ctx context.Context, hook *validating.PolicyHook) error {
	named := hook.Policy.Spec.ParamKind
	if named == nil {
		return nil
	}
	kind := schema.FromAPIVersionAndKind(named.APIVersion, named.Kind)
	resource, served := p.ResourceOf(kind)
	if !served {
		return fmt.Errorf("failed to find resource referenced by paramKind: '%v'", kind)
	}
	hook.ParamInformer, hook.ParamScope = parameters{ctx: ctx, client: p.Client, resource: resource}, meta.RESTScopeRoot
	if resource.Namespaced {
		hook.ParamScope = meta.RESTScopeNamespace
	}
	return nil
}

// parameters reads one resource from the store for one request, in the shape of an informer and its lister.
type parameters struct {
	ctx       context.Context
	client    client.Interface
	resource  client.Resource
	namespace string
}

func (parameters) Informer() cache.SharedIndexInformer { return alwaysSynced{} }

func (p parameters) Lister() cache.GenericLister { return p }

func (p parameters) ByNamespace(namespace string) cache.GenericNamespaceLister {
	p.namespace = namespace
	return p
}

func (p parameters) Get(name string) (runtime.Object, error) {
	obj, err := p.client.Get(p.ctx, p.resource, p.namespace, name)
	if err != nil {
		return nil, err
	}
	return p.withKind(obj), nil
}

func (p parameters) List(selector labels.Selector) ([]runtime.Object, error) {
	all, err := p.client.List(p.ctx, p.resource, p.namespace)
	var selected []runtime.Object
	for _, obj := range all {
		if selector.Matches(labels.Set(obj.GetLabels())) {
			selected = append(selected, p.withKind(obj))
		}
	}
	return selected, err
}

func (p parameters) withKind(obj client.Object) runtime.Object {
	return object.WithKind(obj, p.resource.GroupVersionKind())
}

type alwaysSynced struct{ cache.SharedIndexInformer }

func (alwaysSynced) HasSynced() bool { return true }
