package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// machineSettings are nil if no other machine can join.
func (c *Cluster) machineSettings() *membership.Settings {
	if !c.advertised.IsValid() {
		return nil
	}
	return &membership.Settings{
		Release: c.config.Release, ClusterCIDR: c.config.ClusterCIDR, ServiceCIDRs: c.settings.ServiceCIDRs,
		ClusterDomain: c.config.Settings.ClusterDomain, PodNetwork: c.config.PodNetwork,
	}
}

// admitMachines gives other machines their rights, and a server with no node of its own the built-in StorageClass once
// the first has joined.
func (c *Cluster) admitMachines(ctx context.Context) error {
	if !c.advertised.IsValid() {
		return nil
	}
	if err := c.keep(ctx, bootstrap.MachineAccess(nodeCaller)); err != nil || c.hasOwnNodes() {
		return err
	}
	untilFirst, found := context.WithCancel(ctx)
	c.onClose(func() error { found(); return nil })
	classes := queue.New(c.queues, "storage classes", 1, func(ctx context.Context, _ struct{}) error {
		return bootstrap.Keep(ctx, c.client, c.queues, c.localClass())
	})
	return client.Nodes.On(c.client).Subscribe(untilFirst, func(_, node *corev1.Node) {
		if untilFirst.Err() == nil && membership.Address(node).IsValid() {
			found()
			classes.Add(struct{}{})
		}
	})
}

func (c *Cluster) hasOwnNodes() bool { return c.config.Runtime != RuntimeNone || c.config.SimNodes > 0 }
