package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// subnetPatience is how long a guest waits for its pods' range.
const subnetPatience = 10 * time.Second

// AddSimulatedNode runs a further simulated node until ctx ends, and returns its address. Its Node stays after that.
func (c *Cluster) AddSimulatedNode(ctx context.Context, guest simulated.Guest) (netip.Addr, error) {
	config := agent.Config{Client: c.client, Queues: c.queues.Until(ctx), Clock: c.config.Clock, Log: c.log, Release: c.release}
	if own, err := version.ParseGeneric(guest.Version); err == nil && int(own.Minor()) != c.release.Minor() {
		if config.Release, err = release.New(release.Options{Version: fmt.Sprintf("%d.%d", own.Major(), own.Minor())}); err != nil {
			return netip.Addr{}, err
		}
	}
	subnet, err := c.registerGuest(ctx, guest)
	if err != nil {
		return netip.Addr{}, err
	}
	machine, err := guest.Machine(subnet, c.client, config.Queues, c.config.Clock)
	if err != nil {
		return netip.Addr{}, err
	}
	config.Machines = []agent.Machine{machine}
	running, err := agent.Start(ctx, config)
	if err != nil {
		return netip.Addr{}, err
	}
	c.guests.Store(guest.Name, running)
	context.AfterFunc(ctx, func() { c.guests.CompareAndDelete(guest.Name, running) })
	return subnet.Addr().Next(), nil
}

// registerGuest returns the range that the cluster has given to the guest's Node.
func (c *Cluster) registerGuest(ctx context.Context, guest simulated.Guest) (netip.Prefix, error) {
	nodes := client.Nodes.On(c.client)
	_, err := nodes.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: guest.Name}, Spec: corev1.NodeSpec{ProviderID: guest.ProviderID, Taints: guest.Taints},
	})
	if err := controller.IgnoreAlreadyExists(err); err != nil {
		return netip.Prefix{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, subnetPatience)
	defer cancel()
	given := make(chan string, 1)
	err = nodes.Subscribe(ctx, func(_, node *corev1.Node) {
		if node != nil && node.Name == guest.Name && node.Spec.PodCIDR != "" && len(given) == 0 {
			given <- node.Spec.PodCIDR
		}
	})
	if err != nil {
		return netip.Prefix{}, err
	}
	select {
	case subnet := <-given:
		return netip.ParsePrefix(subnet)
	case <-ctx.Done():
		return netip.Prefix{}, errors.New("the node was given no range for its pods: the cluster's range must have a free /24, and the node-ipam-controller must run")
	}
}

// nodeHandler returns the agent's routes if the node runs in this process, and otherwise nil.
func (c *Cluster) nodeHandler(node string) http.Handler {
	if guest, found := c.guests.Load(node); found {
		return guest.(*agent.Agent).Handler(node)
	}
	return c.nodes.handler(node)
}
