package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	mdnetlink "github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// routeProtocol marks the routes to other machines' pods, so that a later process knows them for Pinnace's. They go
// with the bridge, whose address they name.
const routeProtocol = 112

// Place comes before Up.
func (n *Network) Place(placement Placement) {
	if n.placement = placement; placement.Address.IsValid() {
		n.layout.podRange = n.podRange
	}
}

// placedSubnet checks the subnet that the cluster has given the node against the host.
func (n *Network) placedSubnet(claims []claim) (netip.Prefix, []string, error) {
	subnet := n.placement.Subnet
	if !n.podRange.Contains(subnet.Addr()) {
		return subnet, nil, fmt.Errorf("this node has %s for its pods, outside the pod range %s: delete its Node, or restore --cluster-cidr", subnet, n.podRange)
	}
	for _, c := range claims {
		switch {
		case c.link == n.name && c.prefix.Bits() == subnet.Bits() && n.podRange.Contains(c.prefix.Addr()) && c.prefix != subnet:
			return subnet, nil, fmt.Errorf("this node's pods have addresses in %s, and the cluster has given it %s: run `pinnace down` first", c.prefix, subnet)
		case c.link != n.name && c.link != n.tunnelName() && c.prefix.Overlaps(subnet) && c.prefix.Bits() >= n.podRange.Bits():
			return subnet, nil, fmt.Errorf("this node's pod range %s collides with %s on %s: remove that, or give the cluster another --cluster-cidr", subnet, c.prefix, c.link)
		}
	}
	return subnet, nil, nil
}

// underlay returns the link that has the machine's address, and the subnet that is reached through it with no router.
func (n *Network) underlay() (netlink.Link, netip.Prefix, error) {
	addresses, err := consistently(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, unix.AF_INET) })
	for _, address := range addresses {
		if toAddr(address.IP) == n.placement.Address {
			link, err := netlink.LinkByIndex(address.LinkIndex)
			return link, toPrefix(address.IPNet), err
		}
	}
	return nil, netip.Prefix{}, errors.Join(fmt.Errorf("this machine does not have the node's address %s", n.placement.Address), err)
}

// podMTU lets no pod send what cannot reach another machine. In a direct network, the kernel tells a pod about the few
// paths that take the tunnel.
func (n *Network) podMTU() int {
	underlay, _, err := n.underlay()
	switch {
	case err != nil:
		return outboundMTU()
	case n.placement.Direct:
		return min(underlay.Attrs().MTU, outboundMTU())
	}
	return min(underlay.Attrs().MTU-tunnelOverhead, outboundMTU())
}

// SetPeers implements Router.
func (n *Network) SetPeers(peers []Peer) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	underlay, nearby, err := n.underlay()
	if err != nil {
		return err
	}
	var tunnelled []Peer
	var routes []netlink.Route
	for _, peer := range peers {
		if n.placement.Direct && nearby.Contains(peer.Address) {
			routes = append(routes, n.peerRoute(peer, underlay, peer.Address))
		} else {
			tunnelled = append(tunnelled, peer)
		}
	}
	// The guard comes before the tunnel opens. A node with no pod of its own still passes connections on.
	if n.wantedPeers = tunnelled; len(peers) > 0 || n.written != nil {
		if err := n.ensureForwarding(); err != nil {
			return err
		}
	}
	if len(tunnelled) == 0 {
		return errors.Join(deleteLink(n.tunnelName()), n.setPeerRoutes(routes))
	}
	tunnel, err := n.ensureTunnel(underlay)
	if err != nil {
		return err
	}
	for _, peer := range tunnelled {
		routes = append(routes, n.peerRoute(peer, tunnel, peer.Subnet.Addr()))
	}
	return errors.Join(setNeighbours(tunnel, tunnelled), n.setPeerRoutes(routes))
}

// peerRoute has the bridge's address as its source, which tells it from the routes of another node on the machine.
func (n *Network) peerRoute(peer Peer, link netlink.Link, gateway netip.Addr) netlink.Route {
	return netlink.Route{
		Dst: linkAddress(peer.Subnet.Addr(), peer.Subnet).IPNet, LinkIndex: link.Attrs().Index, Gw: gateway.AsSlice(),
		Flags: unix.RTNH_F_ONLINK, Protocol: routeProtocol, Src: n.layout.subnet.Addr().Next().AsSlice(),
	}
}

func (n *Network) setPeerRoutes(wanted []netlink.Route) error {
	existing, err := listRoutes()
	for _, old := range existing {
		if old.Protocol == routeProtocol && n.layout.subnet.Contains(toAddr(old.Src)) &&
			!slices.ContainsFunc(wanted, func(r netlink.Route) bool { return toPrefix(r.Dst) == toPrefix(old.Dst) }) {
			old.Flags = 0 // The kernel refuses those that it has set itself.
			err = errors.Join(err, netlink.RouteDel(&old))
		}
	}
	for _, route := range wanted {
		if failure := netlink.RouteReplace(&route); failure != nil {
			err = errors.Join(err, fmt.Errorf("route %s to %s: %w", route.Dst, route.Gw, failure))
		}
	}
	return err
}

// WatchAddresses implements Router.
func (n *Network) WatchAddresses(ctx context.Context, changed func()) error {
	return watch(ctx, unix.NETLINK_ROUTE, unix.RTMGRP_IPV4_IFADDR|unix.RTMGRP_LINK, changed, func(message mdnetlink.Message) bool {
		if message.Header.Type != unix.RTM_NEWLINK && message.Header.Type != unix.RTM_DELLINK {
			return true
		}
		link, err := netlink.LinkDeserialize(nil, message.Data)
		return err == nil && link.Attrs().MasterIndex == 0 && link.Attrs().Name != n.name // Pods come and go all the time.
	})
}
