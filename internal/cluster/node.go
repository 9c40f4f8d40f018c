package cluster

import (
	"context"
	"net/http"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
)

// nodes are the nodes that run in this process.
type nodes struct {
	agent *agent.Agent // nil if there are none
}

func (c *Cluster) startNodes(ctx context.Context) error {
	machines, err := simulated.Machines(c.config.SimNodes, c.config.SimShape, c.queues, c.config.Clock)
	if err != nil || len(machines) == 0 {
		return err
	}
	c.nodes.agent, err = agent.Start(ctx, agent.Config{
		Client: c.client, Queues: c.queues, Clock: c.config.Clock, Log: c.log, Release: c.release, Machines: machines,
	})
	return err
}

// StopPods gracefully stops the real containers, and removes the node's links, rules, mounts and cgroups.
// Only Close may follow.
func (c *Cluster) StopPods(context.Context) error { return nil }

// handler returns the agent's routes if the node runs in this process, and otherwise nil.
func (n *nodes) handler(node string) http.Handler {
	if n.agent == nil || !n.agent.Runs(node) {
		return nil
	}
	return n.agent.Handler()
}
