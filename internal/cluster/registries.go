package cluster

import (
	"context"
	"fmt"

	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
)

func (c *Cluster) readRegistries(context.Context) (err error) {
	if c.config.RegistryConfig == "" {
		return nil
	}
	if c.config.Runtime == RuntimeCRI || c.config.Runtime == RuntimeNone {
		c.note("--registry-config has no effect, as it is for the built-in runtime; containerd has a configuration of its own")
	}
	if c.registries, err = image.ReadRegistries(c.config.RegistryConfig); err != nil {
		return fmt.Errorf("--registry-config: %w", err)
	}
	return nil
}
