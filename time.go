package pinnace

import (
	"context"
	"fmt"
	"time"
)

// Settle returns once the built-in controllers, the scheduler and the nodes have nothing left to do but wait: for a
// time, or for a change such as more quota. Work of theirs that had failed is first tried again. Settle knows nothing
// of other clients, such as an operator under test.
func (c *Cluster) Settle(ctx context.Context) error {
	c.running.RetryFailedWork()
	return c.awaitIdle(ctx)
}

func (c *Cluster) awaitIdle(ctx context.Context) error {
	select {
	case <-c.running.Idle():
		return ctx.Err()
	case <-ctx.Done():
		return fmt.Errorf("the built-in controllers are still busy: %w", context.Cause(ctx))
	}
}

// Now is the cluster's time: real time, plus all that Advance has added.
func (c *Cluster) Now() time.Time { return c.clock.Now() }

// Advance moves the cluster's time on, as if that long had passed. It stops at each deadline on the way, such as a
// CronJob's next run, a TTL or a back-off, until the cluster has dealt with it. Leases, tokens and certificates keep
// to real time.
func (c *Cluster) Advance(ctx context.Context, by time.Duration) error {
	if by < 0 {
		return fmt.Errorf("cannot advance the clock by %s: it only goes forward", by)
	}
	for by > 0 {
		if err := c.awaitIdle(ctx); err != nil {
			return err
		}
		by -= c.clock.Skip(by)
	}
	return c.Settle(ctx)
}
