//go:build !linux

package local

import (
	"context"
	"errors"

	"github.com/pinnace-k8s/pinnace/internal/fleet/provider"
)

var errNeedsLinux = errors.New("a LocalCluster needs Linux: use a SimulatedCluster")

// Driver refuses every cluster.
type Driver struct{}

// New returns a driver.
func New() *Driver { return &Driver{} }

// Provide fails.
func (*Driver) Provide(context.Context, provider.Site) (provider.Ground, error) {
	return provider.Ground{}, errNeedsLinux
}

// Run fails.
func (*Driver) Run(context.Context, provider.Site, provider.Machine) (provider.Report, error) {
	return provider.Report{}, errNeedsLinux
}

// Remove has nothing to remove.
func (*Driver) Remove(context.Context, string) error { return nil }

// Destroy has nothing to destroy.
func (*Driver) Destroy(context.Context, string, string) error { return nil }

// Close has nothing to stop.
func (*Driver) Close() error { return nil }

// Halt has nothing to stop.
func Halt(context.Context, string) error { return nil }
