package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
	"github.com/pinnace-k8s/pinnace/internal/upgrade/rehearsal"
)

var reportFormats = map[string]func(*check.Report, io.Writer) error{
	"text": (*check.Report).WriteText, "json": (*check.Report).WriteJSON, "sarif": (*check.Report).WriteSARIF,
}

type checkFlags struct {
	source                      anyCluster
	to, format                  string
	files                       []string
	rehearse                    bool
	featureGates, runtimeConfig []string
}

func upgradeCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check --to VERSION",
		Short: "Find what another Kubernetes version would break, in files or in any cluster",
		Long: "Find what another Kubernetes version would break, in files or in any cluster. It only reads.\n\n" +
			"Exit status: 0 nothing blocks, 1 something blocks, 2 it could not check.",
		Example: "  pinnace upgrade check --to 1.33 --rehearse\n  pinnace upgrade check --to 1.33 -f deploy/ -o sarif\n" +
			"  helm template ./chart | pinnace upgrade check --to 1.33 -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := f.run(cmd, args)
			if err == nil {
				err = reportFormats[f.format](report, cmd.OutOrStdout())
			}
			if err != nil {
				return unableToCheck(err)
			}
			if status := report.Status(); status != check.StatusClear {
				return exitError{status: status}
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return unableToCheck(cmd.Root().FlagErrorFunc()(cmd, err)) })
	f.source.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.to, "to", "", "the Kubernetes version to check for, such as 1.33")
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a file or folder to check, or - for standard input; a cluster is then read only if a flag names it")
	flags.StringVarP(&f.format, "output", "o", "text", "text, json or sarif")
	flags.BoolVar(&f.rehearse, "rehearse", false, "also load the objects into a throw-away cluster of that version")
	flags.StringSliceVar(&f.featureGates, "feature-gates", nil, "gates to set in the rehearsal, such as A=true,B=false")
	flags.StringSliceVar(&f.runtimeConfig, "runtime-config", nil, "APIs to turn on or off in the rehearsal")
	return cmd
}

func unableToCheck(err error) error { return exitError{status: check.StatusIncomplete, cause: err} }

func (f *checkFlags) validate(args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q: give the version with --to, and each file with -f", args[0])
	case f.to == "":
		return errors.New("say which Kubernetes version to check for, as in --to 1.33")
	case reportFormats[f.format] == nil:
		return fmt.Errorf("--output %s is not available: choose text, json or sarif", f.format)
	case !f.rehearse && len(f.featureGates)+len(f.runtimeConfig) > 0:
		return errors.New("--feature-gates and --runtime-config set up the rehearsal: add --rehearse, or leave them out")
	}
	return nil
}

func (f *checkFlags) run(cmd *cobra.Command, args []string) (*check.Report, error) {
	if err := f.validate(args); err != nil {
		return nil, err
	}
	target, err := check.ParseTarget(f.to)
	if err != nil {
		return nil, err
	}
	gates, err := parseGates(f.featureGates)
	if err != nil {
		return nil, err
	}
	inventory, err := f.read(cmd)
	if err != nil {
		return nil, err
	}
	report := check.Examine(inventory, target)
	if !f.rehearse {
		return report, nil
	}
	trial := rehearsal.Rehearsal{Start: startForRehearsal, FeatureGates: gates, RuntimeConfig: pairs(f.runtimeConfig)}
	return report, trial.Run(cmd.Context(), inventory, report)
}

func (f *checkFlags) read(cmd *cobra.Command) (*check.Inventory, error) {
	inventory := &check.Inventory{}
	for _, path := range f.files {
		inventory.AddPath(path, cmd.InOrStdin())
	}
	if flags := cmd.Flags(); len(f.files) > 0 && !flags.Changed("kubeconfig") && !flags.Changed("context") && !flags.Changed("dir") {
		return inventory, nil
	}
	return inventory, inDir(func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
		config, _, err := f.source.load(cmd, dir)
		if err != nil {
			return err
		}
		purpose := check.ForChecking
		if f.rehearse {
			purpose = check.ForRehearsing
		}
		config.Timeout = time.Minute
		return inventory.AddCluster(cmd.Context(), config, purpose)
	})(cmd, nil)
}

func startForRehearsal(ctx context.Context, setup rehearsal.Setup) (rehearsal.Cluster, error) {
	return cluster.Start(ctx, cluster.Config{Release: setup.Release, Controllers: setup.Controllers, DisableAdmission: setup.DisableAdmission})
}
