package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/agent/host"
	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/network/clusterdns"
	"github.com/pinnace-k8s/pinnace/internal/network/policy"
	"github.com/pinnace-k8s/pinnace/internal/network/services"
)

const (
	apiServicePort = 443
	// dnsOffset is the place of the name server's address in the Service range.
	dnsOffset = 10
)

// startServices serves Services, host ports and DNS on this machine, enforces NetworkPolicies, and tells the node where
// pods find the API and the name server.
func (c *Cluster) startServices(ctx context.Context, forwarder network.Forwarder, node *host.Config) error {
	config := services.Config{
		Node:      services.Node{Name: node.Name, IP: node.IP, Subnet: node.PodCIDR, API: c.nodes.podAPI, OneOfSeveral: c.nodes.placement.Address.IsValid()},
		Forwarder: forwarder, Client: node.Client, Queues: c.queues, Clock: c.config.Clock, Log: c.log,
	}
	if node.API = c.nodes.podAPI; c.serviceIP().Is4() {
		node.API = netip.AddrPortFrom(c.serviceIP(), apiServicePort)
	}
	i := slices.IndexFunc(c.settings.ServiceCIDRs, func(p netip.Prefix) bool { return p.Addr().Is4() })
	if i < 0 {
		c.note("pods get neither Services nor cluster DNS, which need an IPv4 range in --service-cluster-ip-range")
		return startRules(ctx, config, node)
	}
	serviceRange := c.settings.ServiceCIDRs[i]
	warnings, err := forwarder.ClaimServiceRange(serviceRange)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		c.note(warning)
	}
	if node.DNS, config.DNS, err = c.startDNS(ctx, node.PodCIDR, serviceRange); err != nil {
		return err
	}
	return startRules(ctx, config, node)
}

// startRules stages both the filter and the routes before either may rewrite the table that running pods depend on.
func startRules(ctx context.Context, config services.Config, node *host.Config) error {
	sandboxes, err := node.Runtime.ListSandboxes(ctx)
	if err != nil {
		return err
	}
	enforcer, err := policy.New(ctx, policy.Config{
		Node: node.Name, Forwarder: config.Forwarder, DNS: node.DNS, Client: config.Client, Queues: config.Queues, Clock: config.Clock, Log: config.Log,
	}, sandboxes)
	if err != nil {
		return err
	}
	if err := services.Start(ctx, config); err != nil {
		return err
	}
	node.Firewall = enforcer
	return enforcer.Follow(ctx)
}

func (c *Cluster) startDNS(ctx context.Context, subnet, serviceRange netip.Prefix) (netip.Addr, []network.Route, error) {
	address := serviceRange.Addr()
	for range dnsOffset {
		address = address.Next()
	}
	if !serviceRange.Contains(address) {
		c.note(fmt.Sprintf("pods get no cluster DNS, because %s has no tenth address: give --service-cluster-ip-range a /28 or more", serviceRange))
		return netip.Addr{}, nil, nil
	}
	server, err := clusterdns.Start(ctx, clusterdns.Config{
		Client: c.client, Address: address, Subnet: subnet, ServiceRange: serviceRange, Domain: c.config.Settings.ClusterDomain,
		Upstreams: func() []netip.AddrPort { return clusterdns.ResolversIn(*c.config.Settings.ResolverConfig) },
	})
	if err != nil {
		return netip.Addr{}, nil, err
	}
	c.onClose(server.Close)
	return address, server.Routes(), nil
}
