package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"sync"

	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
	"github.com/pinnace-k8s/pinnace/internal/store/snapshotfile"
)

func (c *Config) checkStore() error {
	reach := c.Etcd
	reach.CompactionInterval = 0 // its flag has a default
	switch {
	case c.Store != StoreMemory && c.Store != StoreDisk && c.Store != StoreEtcd:
		return fmt.Errorf("--store %s is not available: choose %s, %s or %s", c.Store, StoreDisk, StoreMemory, StoreEtcd)
	case c.Store != StoreEtcd && (!reflect.DeepEqual(reach, etcd.Config{}) || c.ClusterSecretFile != ""):
		return fmt.Errorf("the --etcd flags and --cluster-secret-file have no effect with --store %s: add --store %s, or drop them", c.Store, StoreEtcd)
	}
	return nil
}

// connectEtcd comes before the keys are loaded, because it puts the cluster's own into the folder.
func (c *Cluster) connectEtcd(ctx context.Context) (err error) {
	if c.config.Store != StoreEtcd {
		return nil
	}
	if c.etcd, err = etcd.Connect(ctx, c.config.Etcd); err != nil {
		return err
	}
	c.onClose(c.etcd.Close)
	if exposed := c.config.Etcd.Exposed(); len(exposed) > 0 {
		c.note(fmt.Sprintf("whoever can reach %s controls this cluster: give etcd TLS and client certificates, and use https://", strings.Join(exposed, " or ")))
	}
	if interval := c.config.Etcd.CompactionInterval; interval > 0 {
		c.runUntilClose(func() {
			c.etcd.KeepCompacted(ctx, interval, func(err error) { c.log.Warn("cannot compact etcd", "error", err) })
		})
	}
	return c.shareKeys(ctx)
}

// runUntilClose runs work that ends with the cluster's context, and makes Close wait for it.
func (c *Cluster) runUntilClose(work func()) {
	var running sync.WaitGroup
	running.Go(work)
	c.onClose(func() error {
		running.Wait()
		return nil
	})
}

// openOnEtcd first replaces all objects with those of the snapshot, if there is one.
func (c *Cluster) openOnEtcd(ctx context.Context, restored *snapshotfile.Snapshot) (*store.Store, error) {
	if restored != nil {
		if err := c.restoreToEtcd(ctx, restored); err != nil {
			return nil, fmt.Errorf("cannot restore the snapshot, which still waits in %s: %w", c.config.Dir.PendingRestore(), err)
		}
	}
	if _, err := os.Stat(c.config.Dir.Store()); err == nil {
		c.note(fmt.Sprintf("the objects in %s are not used with --store etcd: to move them, stop this server, and run `pinnace snapshot save` and `restore`", c.config.Dir.Store()))
	}
	backend, err := c.etcd.Open(ctx, c.encryption, c.wantRestart)
	if err != nil {
		return nil, err
	}
	options := c.storeOptions
	options.ContactChanged = func(lost error) {
		if lost != nil {
			c.log.Error("refusing writes and consistent reads", "error", lost)
		} else {
			c.log.Info("in touch with etcd again")
			c.queues.RetryNow()
		}
	}
	return store.OpenShared(ctx, backend, options)
}

func (c *Cluster) restoreToEtcd(ctx context.Context, snapshot *snapshotfile.Snapshot) error {
	dir := c.config.Dir
	file, err := os.Stat(dir.PendingRestore())
	if err != nil {
		return err
	}
	// The name is the same after a crash, and another if the same snapshot is restored again.
	if err := c.etcd.Restore(ctx, fmt.Sprintf("%d at %d", snapshot.Revision, file.ModTime().UnixNano()), snapshot); err != nil {
		return err
	}
	// A start without --store etcd must not serve the objects from before as if they were current.
	if err := os.Rename(dir.Store(), dir.ReplacedStore()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
