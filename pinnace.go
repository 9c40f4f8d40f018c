// Package pinnace runs a Kubernetes cluster inside a Go program: the API server, the controllers, the scheduler and
// simulated nodes. It needs no root, no files and no downloads. Tests use package pinnacetest.
package pinnace

import (
	"context"
	"log/slog"

	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// Config describes a cluster. The zero value is a control plane in memory, with no nodes.
type Config struct {
	// SimNodes is the number of simulated nodes. Their pods go through the whole lifecycle, and run no process.
	SimNodes int
	// FeatureGates sets gates by their names in Kubernetes. Nil means Pinnace's defaults.
	FeatureGates map[string]bool
	// Controllers selects controllers and the scheduler as --controllers does, such as {"*", "-deployment-controller"}.
	// Nil means all, and an empty slice none.
	Controllers []string
	// SchedulerPlugins are added to the scheduler's own.
	SchedulerPlugins []scheduling.Definition
	// Manifests are YAML or JSON files, or folders of them, that are applied before Start returns.
	Manifests []string
	// Logger receives the cluster's log. Nil means silence.
	Logger *slog.Logger
}

// Cluster is a running cluster. It serves HTTPS on a free port of the loopback address.
type Cluster struct{ running *cluster.Cluster }

// Start returns once the cluster is ready. The context bounds only the start: the cluster runs until Close.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	running, err := cluster.Start(ctx, cluster.Config{
		SimNodes: config.SimNodes, Release: release.Options{FeatureGates: config.FeatureGates}, Controllers: config.Controllers,
		SchedulerPlugins: config.SchedulerPlugins, Apply: config.Manifests, Log: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	if config.Logger != nil {
		for _, note := range running.Notes() {
			config.Logger.Warn(note)
		}
	}
	return &Cluster{running}, nil
}

// RESTConfig returns a new config for the administrator, with no client-side rate limit.
func (c *Cluster) RESTConfig() *rest.Config { return c.running.RESTConfig() }

// Kubeconfig returns a self-contained kubeconfig for the administrator, as kubectl and Helm read it.
func (c *Cluster) Kubeconfig() []byte { return c.running.Kubeconfig() }

// Close stops the cluster and drops its objects. It may be called more than once.
func (c *Cluster) Close() error { return c.running.Close() }
