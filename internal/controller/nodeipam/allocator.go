package nodeipam

import (
	"fmt"
	"net/netip"
	"slices"
)

const (
	defaultClusterCIDR = "10.244.0.0/16"
	nodeBitsIPv4       = 24
	nodeBitsIPv6       = 64
)

// allocator knows which node has which ranges.
type allocator struct {
	pools []*pool
	held  map[string][]netip.Prefix
	// exhausted spares each of thousands of waiting nodes a search, until a range is given back.
	exhausted bool
}

// pool is a cluster range. It hands out its parts in turn, so that a freed one is not used again at once.
type pool struct {
	whole, next netip.Prefix
}

func newAllocator(clusterCIDRs []netip.Prefix) (*allocator, error) {
	if len(clusterCIDRs) == 0 {
		clusterCIDRs = []netip.Prefix{netip.MustParsePrefix(defaultClusterCIDR)}
	}
	a := &allocator{held: map[string][]netip.Prefix{}}
	for _, whole := range clusterCIDRs {
		whole, nodeBits := whole.Masked(), nodeBitsIPv6
		if whole.Addr().Is4() {
			nodeBits = nodeBitsIPv4
		}
		if !whole.IsValid() || whole.Bits() > nodeBits {
			return nil, fmt.Errorf("the cluster CIDR %s is smaller than one node's /%d; choose a larger one", whole, nodeBits)
		}
		a.pools = append(a.pools, &pool{whole: whole, next: netip.PrefixFrom(whole.Addr(), nodeBits)})
	}
	return a, nil
}

func (a *allocator) occupy(node string, cidrs []string) {
	var ranges []netip.Prefix
	for _, cidr := range cidrs {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	if old := a.held[node]; old != nil && !slices.Equal(old, ranges) {
		a.exhausted = false
	}
	a.held[node] = ranges
}

func (a *allocator) release(node string) {
	a.exhausted = a.exhausted && a.held[node] == nil
	delete(a.held, node)
}

// allocate reserves a range of each pool for a node. It gives the same answer until the node is released.
func (a *allocator) allocate(node string) (cidrs []string, ok bool) {
	ranges := a.held[node]
	if ranges == nil {
		if a.exhausted {
			return nil, false
		}
		for _, p := range a.pools {
			free, ok := p.take(a.inUse)
			if a.exhausted = !ok; !ok {
				return nil, false
			}
			ranges = append(ranges, free)
		}
		a.held[node] = ranges
	}
	for _, prefix := range ranges {
		cidrs = append(cidrs, prefix.String())
	}
	return cidrs, true
}

func (a *allocator) inUse(candidate netip.Prefix) bool {
	for _, ranges := range a.held {
		if slices.ContainsFunc(ranges, candidate.Overlaps) {
			return true
		}
	}
	return false
}

func (p *pool) take(inUse func(netip.Prefix) bool) (netip.Prefix, bool) {
	const maxTries = 1 << 16
	for range min(1<<min(p.next.Bits()-p.whole.Bits(), 30), maxTries) {
		candidate := p.next
		p.advance()
		if !inUse(candidate) {
			return candidate, true
		}
	}
	return netip.Prefix{}, false
}

// advance relies on a node's prefix ending at a byte.
func (p *pool) advance() {
	octets := p.next.Addr().AsSlice()
	for i := p.next.Bits()/8 - 1; i >= 0; i-- {
		if octets[i]++; octets[i] != 0 {
			break
		}
	}
	address, _ := netip.AddrFromSlice(octets)
	if !p.whole.Contains(address) {
		address = p.whole.Addr()
	}
	p.next = netip.PrefixFrom(address, p.next.Bits())
}
