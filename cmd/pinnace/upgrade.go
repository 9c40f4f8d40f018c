package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Check and change a cluster's Kubernetes version",
		// Without this, a misspelt subcommand would print the help and succeed.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return unableToCheck(fmt.Errorf("unknown command %q; see `%s --help`", args[0], cmd.CommandPath()))
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(upgradeCheckCommand(), upgradePlanCommand(), upgradeApplyCommand())
	return cmd
}
