package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// findAddress decides where other machines reach this server. Unless it is told, none can while it listens on loopback.
func (c *Cluster) findAddress(context.Context) error {
	listening, given := c.address(), c.config.AdvertiseAddress.Unmap()
	address := listening.Addr()
	switch {
	case given.IsValid() && !given.IsGlobalUnicast():
		return fmt.Errorf("--advertise-address %s cannot be reached from other machines: give an address that can, or drop the flag", given)
	case given.IsValid():
		if address = given; listening.Addr().IsLoopback() {
			c.note(fmt.Sprintf("--advertise-address is %s, but the server listens only on loopback: add --listen 0.0.0.0:%d", given, listening.Port()))
		}
	case address.IsUnspecified():
		if address = c.config.Settings.NodeIP; !address.IsValid() {
			found, _ := utilnet.ChooseHostInterface()
			address, _ = netip.AddrFromSlice(found.To4())
		}
	}
	if address.IsGlobalUnicast() {
		c.advertised = netip.AddrPortFrom(address, listening.Port())
	}
	return nil
}

func (c *Config) checkTLSSANs() error {
	for _, name := range c.TLSSANs {
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(name)) > 0 && len(validation.IsWildcardDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("--tls-san %q is neither an address nor a name in lower case: give one such as 192.0.2.1 or api.example.com", name)
		}
	}
	return nil
}

// ownAddress is the advertised one, or else one that publishServers leaves out.
func (c *Cluster) ownAddress() string { return cmp.Or(c.advertised, c.address()).String() }

// publishServers keeps the kubernetes Service's endpoints at the servers' addresses, the leader's first, until ctx
// ends. Endpoints cannot be on loopback.
func publishServers(ctx context.Context, api client.Interface, queues *queue.Group, servers []string) error {
	var addresses []netip.AddrPort
	for _, server := range servers {
		if address, err := netip.ParseAddrPort(server); err == nil && address.Addr().IsGlobalUnicast() {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		return nil
	}
	return bootstrap.Keep(ctx, api, queues, bootstrap.APIServerEndpoints(addresses))
}

// publishToOwnPods gives the Service of a lone server, which no other machine reaches, the address that its pods use.
func (c *Cluster) publishToOwnPods(ctx context.Context) error {
	if c.etcd != nil || c.advertised.IsValid() {
		return nil
	}
	return publishServers(ctx, c.client, c.queues, []string{c.nodes.podAPI.String()})
}
