package agent

import (
	"context"
	"log/slog"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// An Attendant is a Machine with work of its own, such as looking after drivers.
type Attendant interface {
	// Attend is called once, before Resume. It starts that work, which lasts until ctx ends.
	Attend(ctx context.Context, node Facilities) error
}

// Facilities are what a node offers to its machine. The functions never wait.
type Facilities struct {
	Client  client.Interface // acts as the node
	Queues  *queue.Group
	Log     *slog.Logger
	Release *release.Release
	Events  *events.Recorder
	// Redescribe has the node's status brought up to date with Describe.
	Redescribe func()
	// RetryPods has each pod furnished again, and ends the back-off of those that could not start.
	RetryPods func()
	// RetryPod is RetryPods for one.
	RetryPod func(types.UID)
}

func (n *node) attend(ctx context.Context) error {
	attendant, ok := n.machine.(Attendant)
	if !ok {
		return nil
	}
	return attendant.Attend(ctx, Facilities{
		Client: n.client, Queues: n.agent.Queues, Log: n.agent.Log, Release: n.agent.Release,
		Redescribe: func() { n.agent.reports.Add(n) }, RetryPods: n.retryPods, RetryPod: n.retryPod, Events: n.events,
	})
}

func (n *node) retryPods() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		w.post(w.refresh)
	}
}

func (n *node) retryPod(uid types.UID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := n.workers[uid]; w != nil {
		w.post(w.refresh)
	}
}
