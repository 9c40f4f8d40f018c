package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pinnace-k8s/pinnace/internal/fleet/provider"
)

// Driver runs local clusters.
type Driver struct {
	watchers sync.WaitGroup

	mu    sync.Mutex
	sites map[string]*site // by folder
}

// New returns a driver with no cluster.
func New() *Driver { return &Driver{sites: map[string]*site{}} }

func (d *Driver) site(dir string) *site {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sites[dir] == nil {
		d.sites[dir] = &site{dir: dir, watchers: &d.watchers, machines: map[string]*machine{}}
	}
	return d.sites[dir]
}

// Provide makes the cluster's bridge, and runs its etcd.
func (d *Driver) Provide(ctx context.Context, place provider.Site) (ground provider.Ground, err error) {
	s := d.site(place.Dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(ctx, place); err != nil {
		return ground, err
	}
	if !s.hasEtcd() {
		ground.Unshared = "put an `etcd` program beside pinnace or on its PATH, and make the cluster anew"
	}
	ground.Endpoint = clusterv1.APIEndpoint{Host: s.endpoint.Addr().String(), Port: int32(s.endpoint.Port())}
	return ground, nil
}

// Run starts a machine that has not run since the host or the management cluster was last brought up. One that has
// ended since is broken, and stays so.
func (d *Driver) Run(ctx context.Context, place provider.Site, wanted provider.Machine) (provider.Report, error) {
	return d.site(place.Dir).run(ctx, place, wanted)
}

// Destroy stops a machine's pods and process, and deletes its folder.
func (d *Driver) Destroy(ctx context.Context, dir, name string) error {
	s := d.site(dir)
	if err := s.halt(ctx, name); err != nil {
		return err
	}
	return os.RemoveAll(s.machineDir(name))
}

// Remove deletes all that is left of a cluster.
func (d *Driver) Remove(ctx context.Context, dir string) error {
	if err := d.site(dir).haltAll(ctx); err != nil {
		return err
	}
	d.mu.Lock()
	delete(d.sites, dir)
	d.mu.Unlock()
	return os.RemoveAll(dir)
}

// Close waits for the driver's own goroutines, which end with the context of its calls.
func (d *Driver) Close() error {
	d.watchers.Wait()
	return nil
}

// Halt stops all clusters under a folder, and removes their links. Their data stays.
func Halt(ctx context.Context, dir string) error {
	names, err := namesIn(dir)
	for _, name := range names {
		err = errors.Join(err, New().site(filepath.Join(dir, name)).haltAll(ctx))
	}
	return err
}

// namesIn lists a folder that need not exist.
func namesIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
