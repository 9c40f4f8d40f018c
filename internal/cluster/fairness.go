package cluster

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/fairness"
	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// The seats of a server whose Inflight is zero.
const (
	DefaultMaxRequests         = 400
	DefaultMaxMutatingRequests = 200
)

// Inflight adds up to the seats that priority and fairness shares out. The zero value means the defaults.
type Inflight struct{ MaxRequests, MaxMutatingRequests int }

// startFairness follows bootstrap, so that no default schema is seen without its level.
func (c *Cluster) startFairness(ctx context.Context) error {
	inflight := cmp.Or(c.config.Inflight, Inflight{DefaultMaxRequests, DefaultMaxMutatingRequests})
	if inflight.MaxRequests < 0 || inflight.MaxMutatingRequests < 0 {
		return errors.New("--max-requests-inflight or --max-mutating-requests-inflight is negative: give numbers whose sum is the server's seats, such as 400 and 200")
	}
	limiter, err := fairness.NewLimiter(ctx, fairness.Config{
		Client: c.client, Seats: inflight.MaxRequests + inflight.MaxMutatingRequests, Count: c.countObjects,
	})
	if err != nil {
		return err
	}
	c.metrics.Add(limiter)
	c.api.Authenticated = append(c.api.Authenticated, limiter.Filter)
	return c.whenLeading(ctx, func(ctx context.Context, api client.Interface, queues *queue.Group) error {
		return fairness.StartUpkeep(ctx, api, queues, c.config.Clock, bootstrap.FlowControl(c.release))
	})
}

func (c *Cluster) countObjects(resource schema.GroupVersionResource) int {
	kind := c.registry.Catalog().ByResource(resource)
	if kind == nil {
		return 0
	}
	return c.store.Counts()[kind.StoredAs()]
}
