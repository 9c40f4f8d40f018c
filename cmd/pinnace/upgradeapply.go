package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/upgrade"
)

func upgradePlanCommand() *cobra.Command {
	return &cobra.Command{
		Use: "plan [VERSION]", Short: "Say which versions the cluster can go to, and what the next upgrade would do", Args: cobra.MaximumNArgs(1),
		RunE: onServer(func(cmd *cobra.Command, _ datadir.Dir, server *upgrade.Server, args []string) error {
			return upgrade.Plan(cmd.Context(), server, strings.Join(args, ""), cmd.OutOrStdout())
		}),
	}
}

func upgradeApplyCommand() *cobra.Command {
	var options upgrade.Options
	apply := func(cmd *cobra.Command, dir datadir.Dir, server *upgrade.Server, version []string) error {
		options.Version, options.Out = strings.Join(version, ""), cmd.OutOrStdout()
		options.Snapshot = func(ctx context.Context, from, to string) (string, error) {
			path := filepath.Join(dir.Snapshots(), fmt.Sprintf("upgrade-%s-to-%s-%s.snapshot", from, to, time.Now().UTC().Format("20060102T150405Z")))
			if err := os.MkdirAll(dir.Snapshots(), 0o700); err != nil {
				return "", err
			}
			return path, saveSnapshot(ctx, io.Discard, dir, path)
		}
		return upgrade.Apply(cmd.Context(), server, options)
	}
	cmd := &cobra.Command{
		Use: "apply [VERSION]", Short: "Move the cluster one minor version, or go on with a move that was cut short", Args: cobra.MaximumNArgs(1),
		RunE: onServer(apply),
	}
	phaseNames := strings.Join(upgrade.PhaseNames(), ", ")
	cmd.Flags().StringSliceVar(&options.Skip, "skip-phases", nil, "`phases` to leave out, of "+phaseNames)
	cmd.PersistentFlags().BoolVar(&options.DryRun, "dry-run", false, "run the checks, and only name the other phases")
	cmd.AddCommand(&cobra.Command{
		Use: "phase NAME [VERSION]", Short: "Run one phase: " + phaseNames, Args: cobra.RangeArgs(1, 2), ValidArgs: upgrade.PhaseNames(),
		RunE: onServer(func(cmd *cobra.Command, dir datadir.Dir, server *upgrade.Server, args []string) error {
			options.Only = args[0]
			return apply(cmd, dir, server, args[1:])
		}),
	})
	return cmd
}

// onServer adapts a command that needs the folder's server to run.
func onServer(run func(*cobra.Command, datadir.Dir, *upgrade.Server, []string) error) func(*cobra.Command, []string) error {
	return inDir(func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
		if !dir.Exists() {
			return noCluster(dir)
		}
		return whetherServing(dir, func(config *rest.Config, _ rest.Interface) error {
			server, err := upgrade.NewServer(config)
			if err != nil {
				return err
			}
			return run(cmd, dir, server, args)
		}, func() error {
			return fmt.Errorf("the cluster in %s is not running: start it with `pinnace up`, and run this command again", dir)
		})
	})
}
