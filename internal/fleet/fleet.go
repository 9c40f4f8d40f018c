// Package fleet makes a cluster a management cluster for Cluster API. Only the program imports it.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/fleet/api"
	"github.com/pinnace-k8s/pinnace/internal/fleet/controllers"
	"github.com/pinnace-k8s/pinnace/internal/fleet/local"
	"github.com/pinnace-k8s/pinnace/internal/fleet/provider"
	"github.com/pinnace-k8s/pinnace/internal/fleet/simulated"
	"github.com/pinnace-k8s/pinnace/internal/registry/custom"
	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

// Config is what a fleet needs. Every field is required.
type Config struct {
	// Dir is the management cluster's folder.
	Dir datadir.Dir
	// StartCluster starts a simulated cluster in this process.
	StartCluster simulated.Starter
	// HasFlag reports whether a command of the program, such as "up", has a flag.
	HasFlag func(command, flag string) bool
}

// Fleet is an extension of a cluster.
type Fleet struct {
	config   Config
	served   controllers.Served
	standIns []custom.StandIn
}

// New starts nothing.
func New(config Config) (f *Fleet, err error) {
	f = &Fleet{config: config}
	f.standIns, err = api.StandIns(f.versionOf)
	return f, err
}

// versionOf lets a reference to a built-in kind keep the version of the object that holds it.
func (f *Fleet) versionOf(kind schema.GroupKind) string {
	for _, standIn := range f.standIns {
		if spec := &standIn.Definition.Spec; spec.Group == kind.Group && spec.Names.Kind == kind.Kind {
			return ""
		}
	}
	r, _ := f.served.Resource(kind)
	return r.Version
}

// StandIns are Cluster API's kinds, and those of the built-in providers.
func (f *Fleet) StandIns() []custom.StandIn { return f.standIns }

// Start runs the controllers and the built-in providers until ctx ends. Local machines outlive that.
func (f *Fleet) Start(ctx context.Context, env controller.Env) (stop func() error, err error) {
	identity := client.ControllerIdentity("cluster-api")
	identity.Manager = "cluster-api"
	env.Client = env.Client.As(identity)
	servers, machines := simulated.New(f.config.StartCluster), local.New()
	return func() error { return errors.Join(servers.Close(), machines.Close()) }, errors.Join(
		provider.Start(ctx, env, api.Simulated, filepath.Join(f.config.Dir.Fleet(), "simulated"), servers),
		provider.Start(ctx, env, api.Local, localDir(f.config.Dir), machines),
		controllers.Start(ctx, controllers.Config{Env: env, Served: &f.served, HasFlag: f.config.HasFlag, CheckUpgrade: checkUpgrade}),
	)
}

func localDir(dir datadir.Dir) string { return filepath.Join(dir.Fleet(), "local") }

// Halt stops the local machines of a management cluster that is down. They start again with it.
func Halt(ctx context.Context, dir datadir.Dir) error { return local.Halt(ctx, localDir(dir)) }

func checkUpgrade(ctx context.Context, cluster *rest.Config, version string) (blockers []string, err error) {
	report, err := check.Cluster(ctx, cluster, version)
	if err != nil {
		return nil, err
	}
	for _, finding := range report.Blocking() {
		blockers = append(blockers, fmt.Sprintf("%s: %s %s", finding.Place, finding.Message, finding.Fix))
	}
	for _, gap := range report.Unchecked {
		blockers = append(blockers, fmt.Sprintf("%s could not be checked: %s", gap.Place, gap.Reason))
	}
	return blockers, nil
}
