package cluster

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
)

// publishGPUs comes after the nodes, which own their slices.
func (c *Cluster) publishGPUs(ctx context.Context) error {
	publisher, err := simulated.NewGPUPublisher(c.config.SimNodes, c.config.SimShape.GPUs, c.release)
	if err == nil {
		publisher.Publish(ctx, c.client, c.queues, c.log)
	}
	return err
}
