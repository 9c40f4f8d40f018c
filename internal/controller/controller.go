// Package controller defines what a built-in controller is given. Each controller is a subpackage, and package
// manager starts them.
package controller

import (
	"context"
	"log/slog"

	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Env is a controller's whole world.
type Env struct {
	Client  client.Interface // acts as the controller's service account
	Queues  *queue.Group
	Clock   clock.PassiveClock // workload time, the same that Queues uses
	Log     *slog.Logger
	Release *release.Release
	RootCA  []byte // in PEM, for pods that call the API
}

// Definition describes one controller.
type Definition struct {
	Name           string   // as in --controllers, such as "deployment-controller"
	Aliases        []string // upstream's older names, such as "deployment"
	ServiceAccount string
	// Start subscribes and returns. All work runs on queues of env.Queues, until ctx ends.
	Start func(ctx context.Context, env Env) error
}
