package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the versions of Pinnace and of its default Kubernetes API", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			served, err := release.New(release.Options{})
			if err != nil {
				return err
			}
			own := "(devel)"
			if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
				own = build.Main.Version
			}
			fmt.Fprintf(cmd.OutOrStdout(), "pinnace %s, Kubernetes %s, %s %s/%s\n", own, served.Info().GitVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return nil
		},
	}
}
