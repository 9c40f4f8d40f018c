package custom

import (
	"context"
	"log/slog"
	"net/url"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/openapi"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
)

const group = "example.com"

// fixture is a registry with custom resources, and nothing else.
type fixture struct {
	*registry.Registry
	t           testing.TB
	queues      *queue.Group
	definitions *kinds.Kind
	services    map[string]*url.URL // by name
	stop        func()
}

func (f *fixture) ResolveEndpoint(_, name string, _ int32) (*url.URL, error) {
	return f.services[name], nil
}

// start keeps its data in a file, or in memory if there is no name.
func start(t testing.TB, file string) *fixture {
	t.Helper()
	options := store.Options{New: registry.StoredTypes(apiextensions.Kinds())}
	if file != "" {
		options.Backend = must(bolt.Open(file))(t)
	}
	data, version := must(store.Open(options))(t), must(release.New(release.Options{}))(t)
	ctx, cancel := context.WithCancel(t.Context())
	f := &fixture{t: t, queues: queue.NewGroup(ctx, clock.RealClock{}, slog.New(slog.DiscardHandler))}
	f.Registry = registry.New(registry.Config{
		Store: data, Settings: kinds.Settings{Release: version}, Clock: clock.RealClock{},
		Kinds: apiextensions.Kinds(), TypeConverter: openapi.TypeConverter(version),
	})
	f.definitions = f.Catalog().Kinds()[0]
	f.stop = sync.OnceFunc(func() {
		cancel()
		<-f.queues.Idle()
		data.Close()
	})
	t.Cleanup(f.stop)
	Start(ctx, Config{Registry: f.Registry, Release: version, Clock: clock.RealClock{}, Services: f})(f.queues)
	return f
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// newDefinition has a schema that allows anything, and is stored in its first version.
func newDefinition(plural, kind string, versions ...string) *apiextensions.Definition {
	d := &apiextensions.Definition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: plural, Kind: kind},
		},
	}
	for i, name := range versions {
		d.Spec.Versions = append(d.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: name, Served: true, Storage: i == 0,
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			},
		})
	}
	return d
}

func (f *fixture) create(kind *kinds.Kind, obj object.Object) object.Object {
	f.t.Helper()
	return must(f.Create(f.t.Context(), registry.Write{Target: registry.Target{Kind: kind}, Manager: "test"}, obj))(f.t)
}

func (f *fixture) createCustom(kind *kinds.Kind, name string, spec map[string]any) object.Object {
	f.t.Helper()
	obj := kind.New().(*unstructured.Unstructured)
	obj.SetName(name)
	if spec != nil {
		obj.Object["spec"] = spec
	}
	return f.create(kind, obj)
}

// settled returns a definition once all queued work is done.
func (f *fixture) settled(name string) *apiextensions.Definition {
	f.t.Helper()
	<-f.queues.Idle()
	return must(f.Get(f.t.Context(), registry.Target{Kind: f.definitions, Name: name}, ""))(f.t).(*apiextensions.Definition)
}

func (f *fixture) change(name string, edit func(*apiextensions.Definition)) {
	f.t.Helper()
	d := f.settled(name).DeepCopy()
	edit(d)
	must(f.Update(f.t.Context(), registry.Write{Target: registry.Target{Kind: f.definitions, Name: name}, Manager: "test"}, d))(f.t)
}

func (f *fixture) remove(name string) {
	f.t.Helper()
	must(f.Delete(f.t.Context(), registry.Target{Kind: f.definitions, Name: name}, metav1.DeleteOptions{}))(f.t)
	<-f.queues.Idle()
}

func (f *fixture) served(plural, version string) *kinds.Kind {
	return f.Catalog().ByResource(schema.GroupVersionResource{Group: group, Version: version, Resource: plural})
}
