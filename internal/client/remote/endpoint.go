package remote

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// endpoint is the way to one resource: in protobuf if client-go has its type, and else in JSON.
type endpoint struct {
	resource client.Resource
	rest     *rest.RESTClient
	types    *runtime.Scheme // nil if its objects are unstructured
	// namespace and selector narrow its lists and watches.
	namespace, selector string
}

func (c *connection) endpoint(r client.Resource) (e *endpoint, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.endpoints[r]; e != nil {
		return e, nil
	}
	e = &endpoint{resource: r, selector: c.selectors[r]}
	config := dynamic.ConfigFor(c.config)
	if ownTypes().Recognizes(r.GroupVersionKind()) {
		e.types, config.NegotiatedSerializer = ownTypes(), serializer.NewCodecFactory(ownTypes()).WithoutConversion()
		config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	} else if scheme.Scheme.Recognizes(r.GroupVersionKind()) {
		e.types = scheme.Scheme
		config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	config.GroupVersion, config.APIPath = new(r.GroupVersion()), "/apis"
	if r.Group == "" {
		config.APIPath = "/api"
	}
	if e.rest, err = rest.RESTClientForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	c.endpoints[r] = e
	return e, nil
}

func (e *endpoint) request(verb, namespace string) *rest.Request {
	return e.rest.Verb(verb).NamespaceIfScoped(namespace, e.resource.Namespaced && namespace != "").Resource(e.resource.Resource)
}

func (e *endpoint) collection(options metav1.ListOptions) *rest.Request {
	options.FieldSelector = e.selector
	return e.request(http.MethodGet, e.namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// list never accepts a cached answer, which might lack a write that has returned.
func (e *endpoint) list(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
	options.ResourceVersion, list = "", &unstructured.UnstructuredList{}
	if e.types != nil {
		if list, err = e.types.New(e.resource.GroupVersion().WithKind(e.resource.Kind + "List")); err != nil {
			return nil, err
		}
	}
	return list, e.collection(options).Do(ctx).Into(list)
}

func (e *endpoint) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return e.collection(options).Watch(ctx)
}
