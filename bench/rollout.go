package main

import (
	"context"
	"fmt"
	"time"
)

const podsPerNode = 10

// rollout is the scenario of one Deployment on a number of nodes.
func rollout(nodes int) measurer {
	pods := nodes * podsPerNode
	rate := figure{name: fmt.Sprintf("Deployment of %d pods on %d nodes, to all bound", pods, nodes), format: "%.0f pods/s", higherIsBetter: true}
	return func(ctx context.Context, start starter, results *samples) error {
		return afresh(ctx, start, runLimit, func(ctx context.Context, l *launch) error {
			if err := l.addNodes(ctx, 0, nodes); err != nil {
				return err
			}
			time.Sleep(settlingTime)
			began := time.Now()
			err := l.deploy(ctx, "many", int32(pods))
			results.add(rate, float64(pods)/time.Since(began).Seconds())
			return err
		})
	}
}
