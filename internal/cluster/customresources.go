package cluster

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/proxy"
	"github.com/pinnace-k8s/pinnace/internal/registry/custom"
)

// serveCustomResources comes before the controllers, so that the garbage collector knows every kind from the start.
func (c *Cluster) serveCustomResources(ctx context.Context) error {
	custom.Start(ctx, custom.Config{
		Registry: c.registry, Release: c.release, Queues: c.queues, Clock: c.config.Clock,
		Services: proxy.ServiceResolver{Client: c.client}, StandIns: c.standIns(),
	})
	return nil
}
