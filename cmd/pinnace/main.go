// Command pinnace runs a Kubernetes cluster as one small program.
package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/rootless"
)

func main() {
	root := &cobra.Command{
		Use:           "pinnace",
		Short:         "Kubernetes as one small program",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.PersistentFlags().String("dir", datadir.Default(), "the cluster's folder (or set PINNACE_DIR)")
	cobra.CheckErr(root.MarkPersistentFlagDirname("dir"))
	root.AddCommand(
		upCommand(),
		joinCommand(),
		tokenCommand(),
		downCommand(),
		resetCommand(),
		statusCommand(),
		kubeconfigCommand(),
		imageCommand(),
		snapshotCommand(),
		caCommand(),
		whyCommand(),
		upgradeCommand(),
		versionCommand(),
	)
	var err error
	if arrival, err = rootless.Arrive(); err == nil {
		err = root.Execute()
	}
	if err != nil {
		exitWith(err)
	}
}

// inDir adapts a command that works on the folder that --dir names.
func inDir(run func(cmd *cobra.Command, dir datadir.Dir, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		dir, err := datadir.At(cmd.Flag("dir").Value.String())
		if err != nil {
			return err
		}
		return run(cmd, dir, args)
	}
}

func noCluster(dir datadir.Dir) error {
	return fmt.Errorf("there is no cluster in %s: start one with `pinnace up`, or name its folder with --dir", dir)
}
