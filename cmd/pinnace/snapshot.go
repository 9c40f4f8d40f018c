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
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
	"github.com/pinnace-k8s/pinnace/internal/store/snapshotfile"
)

// restoreLimit is how long restore waits for the server to be ready again.
const restoreLimit = 5 * time.Minute

func snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot", Short: "Save the cluster's objects to a file, or bring them back"}
	cmd.AddCommand(&cobra.Command{
		Use: "save FILE", Short: "Write all objects to a file; the cluster goes on serving", Args: cobra.ExactArgs(1),
		RunE: inDir(func(cmd *cobra.Command, dir datadir.Dir, args []string) error {
			return saveSnapshot(cmd.Context(), cmd.OutOrStdout(), dir, args[0])
		}),
	}, &cobra.Command{
		Use: "restore FILE", Short: "Replace all objects with those of a snapshot", Args: cobra.ExactArgs(1),
		RunE: inDir(restoreSnapshot),
	})
	return cmd
}

func saveSnapshot(ctx context.Context, out io.Writer, dir datadir.Dir, path string) error {
	if !dir.Exists() {
		return noCluster(dir)
	}
	var file []byte
	err := whetherServing(dir, func(_ *rest.Config, api rest.Interface) (err error) {
		file, err = api.Get().AbsPath(cluster.SnapshotPath).Do(ctx).Raw()
		return err
	}, func() (err error) {
		file, err = snapshotOfFolder(dir)
		return err
	})
	if err != nil {
		return err
	}
	snapshot, err := snapshotfile.Decode(file)
	if err != nil {
		return fmt.Errorf("nothing was saved, because what the cluster gave %w", err)
	}
	if err := durable.WriteFile(path, file); err != nil {
		return fmt.Errorf("cannot write %s: %w; name a file in a folder that exists and has room", path, err)
	}
	fmt.Fprintf(out, "Saved %d objects to %s.\n", len(snapshot.Records), path)
	return nil
}

func snapshotOfFolder(dir datadir.Dir) ([]byte, error) {
	if pending, err := os.ReadFile(dir.PendingRestore()); !errors.Is(err, fs.ErrNotExist) {
		return pending, err
	}
	records, revision, err := bolt.ReadAll(dir.Store())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no objects on disk: start the cluster with `pinnace up`, and save while it runs", dir)
	} else if err != nil {
		return nil, err
	}
	return (&snapshotfile.Snapshot{Taken: time.Now(), Revision: revision, Records: records}).Encode()
}

func restoreSnapshot(cmd *cobra.Command, dir datadir.Dir, args []string) error {
	file, err := os.ReadFile(args[0])
	if err != nil {
		return fmt.Errorf("%w; name a file from `pinnace snapshot save`", err)
	}
	snapshot, err := snapshotfile.Decode(file)
	if err != nil {
		return fmt.Errorf("%s %w. The cluster's data is untouched", args[0], err)
	}
	if err := dir.Create(); err != nil {
		return err
	}
	var next string
	err = whetherServing(dir, func(_ *rest.Config, api rest.Interface) error {
		if err := api.Put().AbsPath(cluster.SnapshotPath).Body(file).Do(cmd.Context()).Error(); err != nil {
			return err
		}
		return awaitRestore(cmd.Context(), dir, api)
	}, func() error {
		next = fmt.Sprintf(" They take effect when you start the cluster: pinnace up --dir %s", shellQuote(string(dir)))
		return durable.WriteFile(dir.PendingRestore(), file)
	})
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Restored %d objects from %s.%s\n", len(snapshot.Records), snapshot.Taken.Format(time.RFC3339), next)
	}
	return err
}

// awaitRestore relies on the server to remove the waiting snapshot only once it has stopped serving the old objects.
func awaitRestore(ctx context.Context, dir datadir.Dir, api rest.Interface) error {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, restoreLimit, true, func(ctx context.Context) (bool, error) {
		if _, err := os.Stat(dir.PID()); err != nil {
			return false, fmt.Errorf("the server stopped while restoring: see its output or %s, and run `pinnace up`", dir.Log())
		}
		_, err := os.Stat(dir.PendingRestore())
		return errors.Is(err, fs.ErrNotExist) && api.Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
	})
}

// whetherServing calls serving with the API of the folder's server, or, if none runs, stopped with the folder held.
func whetherServing(dir datadir.Dir, serving func(*rest.Config, rest.Interface) error, stopped func() error) error {
	unlock, err := dir.Lock()
	if err == nil {
		return errors.Join(stopped(), unlock())
	} else if !errors.Is(err, datadir.ErrInUse) {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", dir.Kubeconfig())
	if err != nil {
		return err
	}
	config.QPS, config.Timeout = -1, restoreLimit
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return serving(config, api.RESTClient())
}
