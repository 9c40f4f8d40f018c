package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/fleet"
	"github.com/pinnace-k8s/pinnace/internal/heap"
	"github.com/pinnace-k8s/pinnace/internal/systemd"
)

func upCommand() *cobra.Command {
	var flags upFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster",
		Long: "Start a cluster, and write its kubeconfig and pid into its folder.\n\n" +
			"Ctrl-C and `pinnace down` stop the pods and the server. SIGTERM stops only the server, and the next\n" +
			"`pinnace up` adopts the running containers.",
		Args:    cobra.NoArgs,
		PreRunE: flags.readConfigFile,
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, _ []string) (err error) {
			if flags.Log, err = flags.logger(); err != nil {
				return err
			}
			if err := flags.complete(); err != nil {
				return err
			}
			if dir.Joined() {
				return fmt.Errorf("%s belongs to a node of another machine's cluster: start it with `pinnace join`, or choose another folder with --dir", dir)
			}
			if err := dir.Create(); err != nil {
				return err
			}
			if flags.detach && !isDetached() {
				return detach(cmd.OutOrStdout(), dir, os.Args[1:])
			}
			flags.Dir, flags.Flags = dir, shownFlags(cmd.Flags())
			if flags.fleet {
				if err := addFleet(cmd.Root(), &flags.Config); err != nil {
					return err
				}
			}
			return up(cmd.Context(), cmd.OutOrStdout(), flags.Config)
		}),
	}
	flags.register(cmd)
	return cmd
}

// folderLock is never released, so that whoever gets the lock next knows that this process has ended.
var folderLock func() error //nolint:unused // it only keeps the lock's file from being collected

// holdFolder makes this process the folder's server. It writes the pid file, which the caller removes when it ends.
func holdFolder(dir datadir.Dir) error {
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	folderLock = unlock
	if err := os.WriteFile(dir.PID(), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o600); err != nil {
		return fmt.Errorf("cannot write to the data folder: %w; free some space, or choose another with --dir", err)
	}
	return nil
}

func up(ctx context.Context, out io.Writer, config cluster.Config) (err error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if err := holdFolder(config.Dir); err != nil {
		return err
	}
	defer os.Remove(config.Dir.PID())
	if err := goRootless(&config); err != nil {
		return err
	}
	defer leaveRootless(config)
	if config.ServiceManager, err = systemd.FromEnvironment(config.Log); err != nil {
		return err
	}
	loaded := heap.Tune()
	running, err := start(ctx, config, cluster.Start)
	if err != nil {
		return err
	}
	loaded()
	announce(ctx, out, running, config)
	config.ServiceManager.Ready()
	signalReady(out)

	for {
		select {
		case <-running.RestartWanted():
			if running, err = start(ctx, config, running.Restart); err != nil {
				return err
			}
			config.Log.Info("restarted", "version", running.Release(), "notes", running.Notes())
		case received := <-signals:
			return stop(ctx, running, config, received)
		}
	}
}

// A podRunner is a server or a joined node.
type podRunner interface {
	StopPods(ctx context.Context)
	Close() error
}

// stop ends the pods too, if the signal is an interrupt.
func stop(ctx context.Context, running podRunner, config cluster.Config, received os.Signal) error {
	config.ServiceManager.Stopping()
	if received == os.Interrupt {
		config.Log.Info("stopping; interrupt again to skip the pods' grace periods")
		patience, release := signal.NotifyContext(ctx, os.Interrupt)
		running.StopPods(patience)
		release()
		return errors.Join(running.Close(), fleet.Halt(ctx, config.Dir))
	}
	return running.Close()
}

func start(ctx context.Context, config cluster.Config, launch func(context.Context, cluster.Config) (*cluster.Cluster, error)) (*cluster.Cluster, error) {
	running, err := launch(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := running.KeepKubeconfig(config.Dir.Kubeconfig()); err != nil {
		return nil, errors.Join(err, running.Close())
	}
	return running, nil
}

func announce(ctx context.Context, out io.Writer, running *cluster.Cluster, config cluster.Config) {
	fmt.Fprintf(out, "Pinnace is up: Kubernetes %s at %s\n", running.Release().Info().GitVersion, running.URL())
	switch config.Store {
	case cluster.StoreDisk:
		fmt.Fprintf(out, "  data:  %s\n", config.Dir)
	case cluster.StoreEtcd:
		fmt.Fprintf(out, "  data:  in etcd at %s\n", strings.Join(config.Etcd.Servers, ", "))
	default:
		fmt.Fprintln(out, "  data:  in memory, lost when it stops")
	}
	if nodes, err := client.Nodes.On(running.Client()).List(ctx, ""); err == nil {
		fmt.Fprintf(out, "  nodes: %s\n", describeNodes(nodes))
	}
	for _, note := range running.Notes() {
		fmt.Fprintf(out, "  note:  %s\n", note)
	}
	fmt.Fprintf(out, "Point kubectl at it:\n  export KUBECONFIG=%s\n", shellQuote(config.Dir.Kubeconfig()))
	fmt.Fprint(out, howToStop(config.Dir))
}

func howToStop(dir datadir.Dir) string {
	if isDetached() {
		return fmt.Sprintf("Stop it:\n  pinnace down --dir %s\n", shellQuote(string(dir)))
	}
	return "Ctrl-C stops it.\n"
}

func shellQuote(path string) string {
	if !strings.ContainsAny(path, " \t'\"$&|;<>()*?![]{}#`") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
