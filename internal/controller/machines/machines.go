// Package machines does for a cluster of several machines what a node has no right to do.
package machines

import (
	"context"
	"errors"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// Definition is idle in a cluster that other machines cannot reach.
var Definition = controller.Definition{Name: "machines-controller", ServiceAccount: "machines-controller", Start: start}

func start(ctx context.Context, env controller.Env) error {
	if env.Options.Machines == nil {
		return nil
	}
	return errors.Join(startPublishing(ctx, env), startRemovals(ctx, env), startBalancers(ctx, env))
}
