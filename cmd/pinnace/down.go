package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/fleet"
	"github.com/pinnace-k8s/pinnace/internal/rootless"
)

// stopLimit is how long down lets the server stop its pods before it kills the server and cleans up itself.
const stopLimit = 2 * time.Minute

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use: "down", Short: "Stop the pods and the server, and keep the data", Args: cobra.NoArgs,
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
			return stopCluster(cmd.Context(), cmd.OutOrStdout(), dir, func() error {
				fmt.Fprintf(cmd.OutOrStdout(), "Pinnace is down. Its data stays in %s.\n", dir)
				return nil
			})
		}),
	}
}

func resetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reset", Short: "Stop the cluster, or take a joined node out of it, and delete the data, images and keys", Args: cobra.NoArgs,
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, _ []string) error {
			return stopCluster(cmd.Context(), cmd.OutOrStdout(), dir, func() error {
				what := "cluster"
				if dir.Joined() {
					what = "node"
					leave(cmd.Context(), cmd.OutOrStdout(), dir)
				}
				if err := dir.Remove(); err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "The %s in %s is deleted.\n", what, dir)
				return nil
			})
		}),
	}
}

// stopCluster leaves nothing of the cluster running, and then calls finish while it holds the folder.
func stopCluster(ctx context.Context, out io.Writer, dir datadir.Dir, finish func() error) error {
	if !dir.Exists() {
		fmt.Fprintf(out, "There is no cluster in %s.\n", dir)
		return nil
	}
	if _, err := os.Stat(dir.Node()); err == nil {
		_ = visitNode(dir) // A user who cannot have namespaces has nothing in them.
	}
	unlock, err := stopServer(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock() //nolint:errcheck // exiting releases it too
	if err := os.Remove(dir.PID()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A server that was killed, or ended by SIGTERM, has left its pods running.
	if err := errors.Join(cluster.TearDownNode(dir), fleet.Halt(ctx, dir)); err != nil {
		return err
	}
	if err := rootless.Release(dir.Node()); err != nil {
		return err
	}
	return finish()
}

// stopServer returns holding the folder's lock.
func stopServer(ctx context.Context, dir datadir.Dir) (unlock func() error, err error) {
	pid, err := dir.Holder()
	if err != nil {
		return nil, err
	}
	if pid == 0 {
		return dir.Lock()
	}
	server, err := os.FindProcess(pid)
	if err != nil {
		return nil, err
	}
	for _, stop := range []func(*os.Process) error{askToStop, (*os.Process).Kill} {
		if err := stop(server); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return nil, fmt.Errorf("cannot stop process %d: %w; run this as the user who started it", pid, err)
		}
		err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, stopLimit, true, func(context.Context) (bool, error) {
			unlock, err = dir.Lock()
			return err == nil, nil
		})
		if err == nil {
			return unlock, nil
		}
	}
	return nil, fmt.Errorf("process %d still holds %s", pid, dir)
}
