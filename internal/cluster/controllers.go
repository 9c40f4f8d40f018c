package cluster

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/localprovisioner"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
	"github.com/pinnace-k8s/pinnace/internal/loopback"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/scheduler"
)

// startWith adds to the objects that bootstrap makes.
func (c *Cluster) startWith(objects ...bootstrap.Object) { c.initial = append(c.initial, objects...) }

func (c *Cluster) bootstrap(ctx context.Context) error {
	if err := c.keep(ctx, bootstrap.Namespaces()); err != nil {
		return err
	}
	if c.release.Enabled("MultiCIDRServiceAllocator") {
		c.startWith(bootstrap.DefaultServiceCIDR(c.settings.ServiceCIDRs))
		if err := c.whenLeading(ctx, bootstrap.KeepIPAddresses); err != nil {
			return err
		}
	}
	return c.keep(ctx, slices.Concat(
		c.initial,
		bootstrap.PriorityClasses(),
		bootstrap.FlowControl(c.release),
		c.storageClasses(),
		[]bootstrap.Object{bootstrap.APIServerService(c.serviceIP(), c.address().Port()), bootstrap.LegacyTokenTracking(c.config.Clock.Now())},
	))
}

// keep returns once the objects exist. Only the leader repairs them, since servers with different flags would undo each
// other's repairs without end.
func (c *Cluster) keep(ctx context.Context, objects []bootstrap.Object) error {
	if c.store.Shared() {
		if err := bootstrap.Create(ctx, c.client, c.queues, objects); err != nil {
			return err
		}
	}
	return c.whenLeading(ctx, func(ctx context.Context, api client.Interface, queues *queue.Group) error {
		return bootstrap.Keep(ctx, api, queues, objects)
	})
}

// storageClasses gives the built-in class to a cluster that can provide its volumes.
func (c *Cluster) storageClasses() []bootstrap.Object {
	if !c.hasOwnNodes() {
		return nil
	}
	return c.localClass()
}

func (c *Cluster) localClass() []bootstrap.Object {
	if !manager.Enabled(c.config.Controllers, localprovisioner.Definition.Name) {
		return nil
	}
	return []bootstrap.Object{{Resource: client.StorageClasses.Resource, Wanted: localvolume.Class()}}
}

func (c *Cluster) startControllers(ctx context.Context) error {
	return c.whenLeading(ctx, c.runControllers)
}

func (c *Cluster) runControllers(ctx context.Context, api client.Interface, queues *queue.Group) error {
	options := c.config.ControllerOptions
	options.ClusterCIDRs, options.Machines = []netip.Prefix{c.config.ClusterCIDR}, c.machineSettings()
	return manager.Start(ctx, c.config.Controllers, controller.Env{
		Client: api, Queues: queues, Clock: c.config.Clock, Log: c.log, Release: c.release, RootCA: c.authority.PEM,
		Schemas: c.servedKinds(), Metrics: c.Metrics(),
		Aggregated: &rest.Config{
			Host: "in-process", Transport: loopback.Transport{Handler: c.apiFor("namespace-controller")},
			QPS: -1, Timeout: 30 * time.Second, WarningHandler: rest.NoWarnings{},
		},
		Authority: c.authority, LegacyToken: c.tokens.IssueLegacy,
		Options: options,
	})
}

func (c *Cluster) startScheduler(ctx context.Context) (err error) {
	if !manager.Enabled(c.config.Controllers, manager.Scheduler) {
		if c.config.SchedulerConfig != "" {
			c.note("--scheduler-config has no effect, because --controllers turns the scheduler off")
		}
		return nil
	}
	config := scheduler.Config{
		Clock: c.config.Clock, Log: c.log,
		Release: c.release, Plugins: c.config.SchedulerPlugins,
	}
	if c.config.SchedulerConfig != "" {
		if config.Configuration, err = scheduler.ReadConfiguration(c.config.SchedulerConfig); err != nil {
			return err
		}
	}
	schedule := func(ctx context.Context, api client.Interface, queues *queue.Group) error {
		config.Client, config.Queues = api.As(client.SchedulerIdentity()), queues
		return scheduler.Start(ctx, config)
	}
	if c.config.SchedulerConfig != "" && c.store.Shared() {
		// A start that has ended already finds a fault in the profiles now, and not when this server has to take over.
		ended, end := context.WithCancel(ctx)
		end()
		if err := schedule(ended, c.client, c.queues.Until(ended)); err != nil {
			return err
		}
	}
	return c.whenLeading(ctx, schedule)
}
