package network

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
)

// subnetBits is the size of the part of the pod range that one node takes.
const subnetBits = 24

// A claim is a range of addresses that the host already reaches through some link.
type claim struct {
	prefix netip.Prefix
	link   string
}

// chooseSubnet returns the first subnet of podRange that the host does not use, as it does that of another cluster.
// A route that covers more than the whole range, as a VPN's may, is only worth a warning.
func chooseSubnet(podRange netip.Prefix, claims []claim) (subnet netip.Prefix, warnings []string, err error) {
	if !podRange.Addr().Is4() || podRange.Bits() > 30 {
		return subnet, nil, fmt.Errorf("the pod range %s cannot be used: give an IPv4 range of /30 or more with --cluster-cidr", podRange)
	}
	var obstacles, covering []claim
	for _, c := range claims {
		switch {
		case !c.prefix.Overlaps(podRange) || c.prefix.Bits() < 8: // The widest routes are default routes in effect.
		case c.prefix.Bits() < podRange.Bits():
			covering = append(covering, c)
		default:
			obstacles = append(obstacles, c)
		}
	}
	bits := max(podRange.Bits(), subnetBits)
	for i := range 1 << (bits - podRange.Bits()) {
		subnet = netip.PrefixFrom(offset(podRange.Masked().Addr(), i<<(32-bits)), bits)
		if slices.ContainsFunc(obstacles, func(c claim) bool { return c.prefix.Overlaps(subnet) }) {
			continue
		}
		for _, c := range covering {
			warnings = append(warnings, fmt.Sprintf("Pods take %s, which hides that part of the route to %s on %s. "+
				"If you need it, choose another range with --cluster-cidr.", subnet, c.prefix, c.link))
		}
		return subnet, warnings, nil
	}
	return netip.Prefix{}, nil, fmt.Errorf("the pod range %s collides with %s on %s: choose another with --cluster-cidr",
		podRange, obstacles[0].prefix, obstacles[0].link)
}

// checkServiceRange compares the range with what the host reaches through other links than the node's bridge. It is
// not routable if one of them has the very same route.
func checkServiceRange(serviceRange netip.Prefix, bridge string, claims []claim) (routable bool, warnings []string) {
	const cure = "Choose another range with --service-cluster-ip-range."
	for _, c := range claims {
		switch {
		case c.link == bridge || !c.prefix.Overlaps(serviceRange) || c.prefix.Bits() < 8:
		case c.prefix == serviceRange:
			return false, []string{fmt.Sprintf("The Service range %s is already routed to %s, by the host or another cluster. "+
				"Pods reach this cluster's Services, but the host and pods on its network do not. %s", serviceRange, c.link, cure)}
		default:
			warnings = append(warnings, fmt.Sprintf("The Service range %s collides with %s on %s, and one hides part of the other. %s",
				serviceRange, c.prefix, c.link, cure))
		}
	}
	return true, warnings
}

func offset(address netip.Addr, n int) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(address.AsSlice())+uint32(n))))
}

// A pool hands out addresses in rotation, so that one is reused as late as can be.
type pool struct {
	holders map[netip.Addr]string
	last    netip.Addr
}

// take skips the subnet's own address, the gateway's and the broadcast address.
func (p *pool) take(subnet netip.Prefix, holder string) (netip.Addr, error) {
	first, count := offset(subnet.Addr(), 2), 1<<(32-subnet.Bits())-3
	for range count {
		if p.last = p.last.Next(); !subnet.Contains(p.last) || !subnet.Contains(p.last.Next()) {
			p.last = first
		}
		if _, held := p.holders[p.last]; !held {
			p.holders[p.last] = holder
			return p.last, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("no IP addresses available in range %s: all %d belong to pods", subnet, count)
}

func (p *pool) release(holder string) {
	for address, other := range p.holders {
		if other == holder {
			delete(p.holders, address)
		}
	}
}
