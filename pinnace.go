// Package pinnace runs a Kubernetes cluster inside a Go program: the API server, the controllers, the scheduler and
// simulated nodes. It needs no root, no files and no downloads. Tests use package pinnacetest.
package pinnace

import (
	"context"
	"net/http"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/faults"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/skipclock"
)

// Cluster is a running cluster. It serves HTTPS on a free port of the loopback address. Its methods are safe for
// concurrent use.
type Cluster struct {
	running *cluster.Cluster
	config  cluster.Config
	clock   *skipclock.Clock
	faults  *faults.Injector
}

// Start returns once the cluster is ready. The context bounds only the start: the cluster runs until Close.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c, err := launch(ctx, cluster.Start, config.internal(), 0)
	if err == nil && config.Logger != nil {
		for _, note := range c.running.Notes() {
			config.Logger.Warn(note)
		}
	}
	return c, err
}

// Fork starts an independent cluster with the same Config, objects and time. It shares the unchanged objects, so it
// takes little time or memory. Faults are not inherited. Webhooks go on calling the handler that they call now, until
// ServeWebhooks is called on the fork.
func (c *Cluster) Fork(ctx context.Context) (*Cluster, error) {
	return launch(ctx, c.running.Fork, c.config, c.clock.Skipped())
}

func launch(ctx context.Context, start func(context.Context, cluster.Config) (*cluster.Cluster, error), config cluster.Config, skipped time.Duration) (_ *Cluster, err error) {
	c := &Cluster{config: config, clock: skipclock.New(skipped), faults: &faults.Injector{}}
	config.Clock, config.Intercept = c.clock, c.faults.Filter
	if c.running, err = start(ctx, config); err != nil {
		return nil, err
	}
	return c, nil
}

// Close stops the cluster and drops its objects. It may be called more than once.
func (c *Cluster) Close() error { return c.running.Close() }

// ServeWebhooks serves a handler over TLS until Close, and has the cluster call it. It first applies the mutating and
// validating webhook configurations that it finds in the given files and folders. Then every admission and conversion
// webhook in the cluster that names a Service is pointed at the handler, with its path kept.
func (c *Cluster) ServeWebhooks(ctx context.Context, handler http.Handler, manifests ...string) error {
	return c.running.ServeWebhooks(ctx, handler, manifests)
}
