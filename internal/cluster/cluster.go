// Package cluster wires Pinnace's parts into a running cluster.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/proxy"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/telemetry"
	"github.com/pinnace-k8s/pinnace/internal/audit"
	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/auth/serviceaccount"
	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/join"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/encryption"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
)

// Cluster is a running cluster.
type Cluster struct {
	config   Config
	settings kinds.Settings
	release  *release.Release
	log      *slog.Logger
	queues   *queue.Group

	origin        *origin // nil unless it is a fork
	askedVersion  string  // by the config; empty if it names none
	restartWanted chan struct{}
	encryption    encryption.Config
	storeOptions  store.Options
	etcd          *etcd.Client // nil unless that is the store
	office        office

	keys
	listener   net.Listener
	advertised netip.AddrPort // where other machines reach the API; zero if none can
	link       *join.Link     // to the servers, in a Member
	admin      pki.Credentials
	clientCAs  []byte
	tokens     *serviceaccount.Tokens
	store      *store.Store
	registry   *registry.Registry
	client     client.Interface // acts as the API server itself
	api        apiserver.Config // filled in by the steps before serve
	aggregate  apiserver.Filter // passes requests on to the servers of APIServices
	proxy      *proxy.Proxy
	server     *http.Server
	serving    atomic.Bool
	auditor    *audit.Auditor // nil if there is no audit
	metrics    *telemetry.Metrics
	nodes      nodes
	guests     sync.Map // the agent of each simulated.Guest, by name
	registries image.Registries
	manifests  []manifest.Document
	initial    []bootstrap.Object
	notes      []string

	cancel context.CancelFunc
	close  func() error

	closersMu sync.Mutex
	closers   []func() error
}

// Start returns once the cluster is ready. The context bounds only the start: the cluster runs until Close.
func Start(ctx context.Context, config Config) (*Cluster, error) { return start(ctx, config, nil) }

func start(ctx context.Context, config Config, from *origin) (*Cluster, error) {
	config = config.withDefaults()
	settings, err := config.settings()
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{
		config: config, settings: settings, release: settings.Release, log: config.Log, cancel: cancel,
		origin: from, restartWanted: make(chan struct{}, 1),
		queues: queue.NewGroup(life, config.Clock, config.Log),
		api:    apiserver.Config{Routes: map[string]http.Handler{}, Streams: map[string]apiserver.StreamHandler{}},
	}
	if config.Release.Version != "" {
		c.askedVersion = c.release.String()
	}
	if config.Intercept != nil {
		c.api.Authorized = []apiserver.Filter{config.Intercept}
	}
	// What is most likely to fail comes first, before anything is written.
	err = c.run(ctx, life,
		c.readManifests,
		c.readRegistries,
		c.listen,
		c.findAddress,
		c.openAudit,
		c.connectEtcd,
		c.openState,
		c.setUpAccess,
		c.setUpTelemetry,
		c.auditRequests,
		c.setUpAdmission,
		c.seed,
		c.startAggregation,
		c.serveResourceMetrics,
		c.bootstrap,
		c.admitMachines,
		c.startFairness,
		c.startScheduler,
		c.serveCustomResources,
		c.startControllers,
		c.standForElection,
		c.startNodes,
		c.publishToOwnPods,
		c.publishGPUs,
		c.feedWatchdog,
		c.addMaintenanceRoutes,
		c.scheduleSnapshots,
		c.serve,
		c.startExtension,
		c.applyManifests,
	)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// run takes the steps of a start, whose work lasts as long as life. If one fails, or ctx ends, it undoes them.
func (c *Cluster) run(ctx, life context.Context, steps ...func(context.Context) error) error {
	c.close = sync.OnceValue(c.stop)
	defer context.AfterFunc(ctx, c.cancel)()
	for _, step := range steps {
		if err := errors.Join(step(life), ctx.Err()); err != nil {
			return errors.Join(err, c.Close())
		}
	}
	return nil
}

// onClose adds to what Close does once all queues have stopped. The last one added runs first.
func (c *Cluster) onClose(closer func() error) {
	c.closersMu.Lock()
	defer c.closersMu.Unlock()
	c.closers = append(c.closers, closer)
}

// note keeps something that the user should know about this start.
func (c *Cluster) note(text string) { c.notes = append(c.notes, text) }

// Close stops the cluster and leaves real containers running, for the next start to adopt.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) stop() error {
	c.cancel()
	<-c.queues.Idle()
	c.closersMu.Lock()
	defer c.closersMu.Unlock()
	var errs []error
	for _, closer := range slices.Backward(c.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// Notes are what the user should know about this start, such as what is missing for real containers.
func (c *Cluster) Notes() []string { return c.notes }

// Release is the cluster's version and gates.
func (c *Cluster) Release() *release.Release { return c.release }

// Client is an in-process client with every right.
func (c *Cluster) Client() client.Interface { return c.client }

// Idle returns a channel that closes once no built-in component has work that is due.
func (c *Cluster) Idle() <-chan struct{} { return c.queues.Idle() }

// RetryFailedWork cuts short the back-off of the built-in components' work that has failed.
func (c *Cluster) RetryFailedWork() { c.queues.RetryNow() }

// RESTConfig returns a new config for the administrator, with no client-side rate limit.
func (c *Cluster) RESTConfig() *rest.Config { return c.restConfig(c.admin) }

// RESTConfigFor is RESTConfig for any user.
func (c *Cluster) RESTConfigFor(user string, groups ...string) (*rest.Config, error) {
	credentials, err := c.authority.IssueClient(user, groups...)
	return c.restConfig(credentials), err
}

func (c *Cluster) restConfig(credentials pki.Credentials) *rest.Config {
	return &rest.Config{
		Host: c.URL(), QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.PEM, CertData: credentials.Certificate, KeyData: credentials.Key},
	}
}
