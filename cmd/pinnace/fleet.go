package main

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/fleet"
	"github.com/pinnace-k8s/pinnace/internal/fleet/simulated"
	"github.com/pinnace-k8s/pinnace/internal/rootless"
)

// addFleet makes the cluster a management cluster.
func addFleet(root *cobra.Command, config *cluster.Config) (err error) {
	if config.Store == cluster.StoreEtcd {
		return errors.New("--fleet keeps its clusters on this machine, so it cannot have several servers: use --store disk")
	}
	// A rootless node takes the server into a network namespace, in which nobody could reach the simulated clusters.
	if rootless.Needed() && config.Runtime == cluster.RuntimeOCI {
		return errors.New("--fleet can have a node of its own only as root: use --runtime none, or sudo")
	} else if rootless.Needed() && config.Runtime == cluster.RuntimeAuto {
		config.Runtime = cluster.RuntimeNone
	}
	known := map[[2]string]bool{}
	for _, command := range root.Commands() {
		for flag := range shownFlags(command.Flags()) {
			known[[2]string{command.Name(), flag}] = true
		}
	}
	config.Extension, err = fleet.New(fleet.Config{
		Dir: config.Dir, StartCluster: childStarter(config.Log),
		HasFlag: func(command, flag string) bool { return known[[2]string{command, flag}] },
	})
	return err
}

func childStarter(log *slog.Logger) simulated.Starter {
	return func(ctx context.Context, dir string, args []string) (simulated.Server, error) {
		var flags upFlags
		cmd := &cobra.Command{}
		flags.register(cmd)
		if err := cmd.ParseFlags(args); err != nil {
			return nil, err
		}
		flags.Dir, flags.Flags, flags.Log = datadir.Dir(dir), shownFlags(cmd.Flags()), log.With("cluster", filepath.Base(dir))
		if err := flags.complete(); err != nil {
			return nil, err
		}
		return cluster.Start(ctx, flags.Config)
	}
}
