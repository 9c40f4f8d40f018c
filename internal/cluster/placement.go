package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/network/overlay"
	"github.com/pinnace-k8s/pinnace/internal/runtime/oci"
)

// placeNode makes this machine's node one of several, if other machines can reach it.
func (c *Cluster) placeNode(ctx context.Context, name string) (err error) {
	address := c.advertised.Addr()
	if c.link != nil {
		_, address = c.link.Route()
	}
	if !address.IsValid() {
		return nil
	}
	if address = cmp.Or(c.config.Settings.NodeIP, address); !address.Is4() || !address.IsGlobalUnicast() || !isOwnAddress(address) || os.Geteuid() != 0 || c.config.Rootless.Socket != nil {
		return c.stayAlone(address)
	}
	if _, err := oci.FindRunc(); err != nil && c.config.Runtime != RuntimeCRI {
		return err
	}
	c.nodes.placement = network.Placement{Address: address, Direct: c.config.PodNetwork == membership.Direct}
	nodes, err := client.Nodes.On(c.client).List(ctx, "")
	if err != nil {
		return err
	}
	// The first machine is free to choose a range that suits its host.
	if c.link == nil && (c.config.Store == StoreDisk || c.config.Store == StoreMemory) &&
		!slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Name == name || membership.Address(node).IsValid() }) {
		return nil
	}
	c.nodes.placement.Subnet, err = agent.ReserveRange(ctx, c.client, name, c.config.Settings, c.nodeAnnotations())
	return err
}

func (c *Cluster) stayAlone(address netip.Addr) error {
	const needs = "pods on other machines can reach only a node that runs as root, with an IPv4 address of its own that is not a loopback one"
	if c.link != nil {
		return fmt.Errorf("%s, and this one has %s: give another with --node-ip", needs, address)
	}
	c.note(needs + "; see --node-ip")
	return nil
}

// nodeAnnotations have an empty value for what the node must not have.
func (c *Cluster) nodeAnnotations() map[string]string {
	annotations := map[string]string{membership.AddressAnnotation: "", membership.CertifiedAnnotation: ""}
	if address := c.nodes.placement.Address; address.IsValid() {
		if annotations[membership.AddressAnnotation] = address.String(); c.config.Settings.TLSCertFile == "" {
			annotations[membership.CertifiedAnnotation] = "true"
		}
	}
	return annotations
}

// routeToPeers comes after Services and policies are staged, as it writes the rules.
func (c *Cluster) routeToPeers(ctx context.Context, name string, runtime oci.Runtime) error {
	address := c.nodes.placement.Address
	if !address.IsValid() {
		return nil
	}
	return overlay.Start(ctx, overlay.Config{
		Node: name, Own: network.Peer{Address: address, Subnet: runtime.PodSubnet()}, PodRange: c.config.ClusterCIDR, Router: runtime.Router(),
		Client: c.client, Queues: c.queues, Clock: c.config.Clock, Log: c.log,
		AddressesChanged: func() {
			if c.link != nil && !isOwnAddress(address) {
				c.link.Close() // Its connections are dead, and need not time out.
			}
		},
	})
}
