// Package aggregator serves APIServices: it passes their requests to the servers that they name, reports whether
// those answer, and keeps an APIService for every version that is served here.
package aggregator

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/util/webhook"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/discovery"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

var apiServices = client.Kind[*apiregistrationv1.APIService]{Resource: client.Resource{
	GroupVersionResource: apiregistrationv1.SchemeGroupVersion.WithResource("apiservices"), Kind: "APIService",
}}

// Config is an aggregator's whole world.
type Config struct {
	Client    client.Interface
	Registry  *registry.Registry
	Discovery *discovery.Handler
	Queues    *queue.Group
	Clock     clock.PassiveClock
	Resolver  webhook.ServiceResolver
	// Identity proves to other servers that they may trust the user whom a request's headers name.
	Identity func() (*tls.Certificate, error)
}

// Aggregator follows the cluster's APIServices.
type Aggregator struct {
	Config
	checks   *queue.Queue[string]             // by APIService name
	reporter atomic.Pointer[client.Interface] // nil unless this server leads

	mu      sync.RWMutex
	remotes map[string]*remote // by APIService name
}

// remote is one version that another server provides. It is replaced, never changed.
type remote struct {
	spec      apiregistrationv1.APIServiceSpec
	transport *http.Transport
	version   discovery.Version
}

// Start follows APIServices until ctx ends.
func Start(ctx context.Context, config Config) (*Aggregator, error) {
	a := &Aggregator{Config: config, remotes: map[string]*remote{}}
	a.checks = queue.New(config.Queues, "apiservice availability", 4, a.check)
	if config.Registry.Catalog().ByResource(apiServices.GroupVersionResource) == nil {
		return a, nil
	}
	context.AfterFunc(ctx, func() {
		for _, r := range a.all() {
			r.transport.CloseIdleConnections()
		}
	})
	return a, errors.Join(
		apiServices.On(a.Client).Subscribe(ctx, a.onAPIService),
		a.Client.Subscribe(ctx, client.Services.Resource, a.onBackend),
		a.Client.Subscribe(ctx, client.Endpoints.Resource, a.onBackend),
	)
}

// Lead writes the APIServices' conditions, and keeps those of the versions that are served here, until ctx ends. Only
// one server may do so at a time, or two that disagree would write without end.
func (a *Aggregator) Lead(ctx context.Context, leader client.Interface, queues *queue.Group) error {
	if a.Registry.Catalog().ByResource(apiServices.GroupVersionResource) == nil {
		return nil
	}
	a.reporter.Store(&leader)
	context.AfterFunc(ctx, func() { a.reporter.CompareAndSwap(&leader, nil) })
	services, err := apiServices.On(leader).List(ctx, "")
	for _, service := range services {
		a.onAPIService(nil, service)
	}
	return errors.Join(err, a.keepLocalServices(ctx, leader, queues))
}

func (a *Aggregator) onAPIService(old, current *apiregistrationv1.APIService) {
	for _, service := range []*apiregistrationv1.APIService{old, current} {
		if service != nil && service.Spec.Service != nil {
			a.checks.Add(service.Name)
		}
	}
}

func (a *Aggregator) onBackend(old, current client.Object) {
	if current == nil {
		current = old
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	for name, r := range a.remotes {
		if backend := r.spec.Service; backend.Namespace == current.GetNamespace() && backend.Name == current.GetName() {
			a.checks.Add(name)
		}
	}
}

func nameOf(version schema.GroupVersion) string { return version.Version + "." + version.Group }

func (a *Aggregator) lookup(name string) *remote {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.remotes[name]
}

func (a *Aggregator) all() []*remote {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return slices.Collect(maps.Values(a.remotes))
}

// publish replaces one remote, or removes it for nil.
func (a *Aggregator) publish(name string, next *remote) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if previous := a.remotes[name]; previous != nil && (next == nil || next.transport != previous.transport) {
		previous.transport.CloseIdleConnections()
	}
	if a.remotes[name] = next; next == nil {
		delete(a.remotes, name)
	}
	var versions []discovery.Version
	for _, r := range a.remotes {
		versions = append(versions, r.version)
	}
	a.Discovery.SetRemote(versions)
}
