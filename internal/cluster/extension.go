package cluster

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/registry/custom"
)

// An Extension adds kinds and their controllers that the program has and the library leaves out.
type Extension interface {
	// StandIns are the kinds.
	StandIns() []custom.StandIn
	// Start subscribes and returns. Its work ends with ctx, and stop is called after that.
	Start(ctx context.Context, env controller.Env) (stop func() error, err error)
}

func (c *Cluster) allStandIns() []custom.StandIn {
	if c.config.Extension == nil {
		return c.standIns()
	}
	return append(c.standIns(), c.config.Extension.StandIns()...)
}

func (c *Cluster) startExtension(ctx context.Context) error {
	if c.config.Extension == nil {
		return nil
	}
	stop, err := c.config.Extension.Start(ctx, controller.Env{Client: c.client, Queues: c.queues, Clock: c.config.Clock, Log: c.log, Release: c.release})
	c.onClose(stop)
	return err
}
