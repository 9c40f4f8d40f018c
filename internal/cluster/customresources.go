package cluster

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/proxy"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry/custom"
)

// serveCustomResources comes before the controllers, so that the garbage collector knows every kind from the start.
func (c *Cluster) serveCustomResources(ctx context.Context) error {
	lead := custom.Start(ctx, custom.Config{
		Registry: c.registry, Release: c.release, Clock: c.config.Clock,
		Services: proxy.ServiceResolver{Client: c.client}, StandIns: c.allStandIns(),
	})
	return c.whenLeading(ctx, func(_ context.Context, _ client.Interface, queues *queue.Group) error {
		lead(queues)
		return nil
	})
}
