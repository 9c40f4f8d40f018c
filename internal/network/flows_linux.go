package network

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// udpChanges are UDP frontends whose routes have changed. The kernel keeps sending a flow where its first packet
// went, and nothing tells a UDP client that this backend has gone.
type udpChanges struct {
	layout
	frontends map[Frontend]bool
	routes    map[Frontend]Route
	local     []netip.Addr // the host's addresses
}

func (c udpChanges) forgetStaleFlows() error {
	addresses, err := consistently(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, unix.AF_INET) })
	for _, address := range addresses {
		c.local = append(c.local, toAddr(address.IP))
	}
	if err == nil {
		_, err = netlink.ConntrackDeleteFilters(netlink.ConntrackTable, unix.AF_INET, c)
	}
	if err != nil {
		return fmt.Errorf("forget stale UDP flows, which needs the kernel module nf_conntrack_netlink: %w", err)
	}
	return nil
}

// MatchConntrackFlow reports whether the flow leads elsewhere than its frontend now does.
func (c udpChanges) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	asked := netip.AddrPortFrom(toAddr(flow.Forward.DstIP), flow.Forward.DstPort)
	if flow.Forward.Protocol != unix.IPPROTO_UDP ||
		c.serviceRange.Contains(asked.Addr()) && !c.subnet.Contains(toAddr(flow.Forward.SrcIP)) { // another cluster's
		return false
	}
	frontend := Frontend{"UDP", asked}
	if _, routed := c.routes[frontend]; !routed && !c.frontends[frontend] && !asked.Addr().IsLoopback() && slices.Contains(c.local, asked.Addr()) {
		frontend.AddrPort = netip.AddrPortFrom(netip.IPv4Unspecified(), asked.Port())
	}
	reached := netip.AddrPortFrom(toAddr(flow.Reverse.SrcIP), flow.Reverse.SrcPort)
	return c.frontends[frontend] && !slices.Contains(c.routes[frontend].backends(), reached)
}

func toAddr(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip.To4())
	return address
}
