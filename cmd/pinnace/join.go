package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/join"
	"github.com/pinnace-k8s/pinnace/internal/runtime/oci"
)

const tokenFlag = "token"

type joinFlags struct {
	processFlags
	config     cluster.Config
	invitation join.Invitation
}

func joinCommand() *cobra.Command {
	var f joinFlags
	cmd := &cobra.Command{
		Use:   "join [HOST:PORT...]",
		Short: "Make this machine a node of a cluster that runs elsewhere",
		Long: "Make this machine a node of a cluster that runs elsewhere. The first time, run the command that\n" +
			"`pinnace token create` prints on a server. After that the folder remembers the servers, and no token is needed.\n\n" +
			"Ctrl-C and `pinnace down` stop the pods and the node, and `pinnace reset` also takes it out of the cluster.\n" +
			"SIGTERM leaves the containers running for the next `pinnace join`.",
		PreRunE: f.readConfigFile,
		RunE:    inDir(f.run),
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVar(&f.invitation.Token, tokenFlag, "", "the bootstrap `token`")
	flags.StringSliceVar(&f.invitation.Pins, "ca-hash", nil, "the `sha256:HEX` of the public key of the cluster's certificate authority")
	flags.StringVar(&f.config.Runtime, "runtime", cluster.RuntimeAuto, "what runs the pods: auto or oci for the built-in runtime, or cri for containerd")
	flags.StringVar(&f.config.RegistryConfig, "registry-config", "", "a `file` of mirrors, CAs and logins for image registries")
	return cmd
}

func (f *joinFlags) run(cmd *cobra.Command, dir datadir.Dir, servers []string) (err error) {
	f.invitation.Servers, f.config.Dir, f.config.Flags = servers, dir, shownFlags(cmd.Flags())
	delete(f.config.Flags, tokenFlag)
	if f.config.Log, err = f.logger(); err != nil {
		return err
	}
	if f.config.Settings, err = f.kubelet.load(); err != nil {
		return err
	}
	if err := f.checkMachine(); err != nil {
		return err
	}
	if !isDetached() {
		if err := f.accept(cmd.Context()); err != nil {
			return err
		}
	}
	link, err := join.Open(dir, f.config.Log)
	if err != nil {
		return err
	}
	if name := f.config.Settings.NodeName; name != "" && name != link.Node() {
		return fmt.Errorf("%s has joined as %s: drop --hostname-override, or run `pinnace reset` and join again as %s", dir, link.Node(), name)
	}
	if f.detach && !isDetached() {
		return detach(cmd.OutOrStdout(), dir, withoutToken(os.Args[1:]))
	}
	return runMember(cmd.Context(), cmd.OutOrStdout(), f.config, link)
}

// checkMachine comes first, so that a machine that cannot run pods takes no name in the cluster.
func (f *joinFlags) checkMachine() error {
	if dir := f.config.Dir; dir.HasServer() {
		return fmt.Errorf("%s is a server's folder: choose another with --dir", dir)
	}
	switch f.config.Runtime {
	case cluster.RuntimeAuto, cluster.RuntimeOCI:
		f.config.Runtime = cluster.RuntimeOCI
		if _, err := oci.FindRunc(); err != nil {
			return err
		}
	case cluster.RuntimeCRI:
	default:
		return fmt.Errorf("--runtime %s cannot run a node: choose oci or cri", f.config.Runtime)
	}
	if os.Geteuid() != 0 {
		return errors.New("a node that joins needs root, to route to the pods of other machines: run this with sudo")
	}
	return nil
}

func (f *joinFlags) accept(ctx context.Context) error {
	dir := f.config.Dir
	if err := dir.Create(); err != nil {
		return err
	}
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	return errors.Join(f.invitation.Accept(ctx, dir, cmp.Or(f.config.Settings.NodeName, cluster.HostNodeName())), unlock())
}

// withoutToken keeps the token out of the command line of a process that stays, where every user could read it.
func withoutToken(args []string) []string {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--"+tokenFlag+"=") })
	for i := slices.Index(args, "--"+tokenFlag); i >= 0; i = slices.Index(args, "--"+tokenFlag) {
		args = slices.Delete(args, i, min(i+2, len(args)))
	}
	return args
}

// leave takes a folder's node out of its cluster, or says how to. The node must be down.
func leave(ctx context.Context, out io.Writer, dir datadir.Dir) {
	link, err := join.Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return // It has never been a node.
	}
	defer link.Close()
	if err := link.Leave(ctx); err != nil {
		fmt.Fprintf(out, "The cluster could not be told (%v). Run there: kubectl delete node %s\n", err, link.Node())
	} else {
		fmt.Fprintf(out, "Node %s has left the cluster.\n", link.Node())
	}
}
