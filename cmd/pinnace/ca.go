package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/upgrade"
)

func caCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ca", Short: "Replace the cluster's certificate authority, with the pods running"}
	cmd.AddCommand(&cobra.Command{
		Use: "rotate", Short: "Sign with a new authority from now on; the old one stays trusted", Args: cobra.NoArgs,
		RunE: changeAuthority(cluster.RotatePath, "A new authority signs, and the old one is still trusted. Once all nodes have been in touch, the pods that call\n"+
			"the API have restarted, and copies of the kubeconfig are replaced, run: pinnace ca retire"),
	}, &cobra.Command{
		Use: "retire", Short: "Stop trusting the old authority, and all that it has signed", Args: cobra.NoArgs,
		RunE: changeAuthority(cluster.RetirePath, "The old authority is no longer trusted."),
	})
	return cmd
}

func changeAuthority(path, outcome string) func(*cobra.Command, []string) error {
	return onServer(func(cmd *cobra.Command, _ datadir.Dir, server *upgrade.Server, _ []string) error {
		servers, err := server.Peers(cmd.Context())
		if err != nil {
			return err
		}
		if err := server.Post(cmd.Context(), path); err != nil {
			return err
		}
		for _, each := range servers {
			if err := each.Restart(cmd.Context()); err != nil {
				return err
			}
		}
		fmt.Fprintln(cmd.OutOrStdout(), outcome)
		return nil
	})
}
