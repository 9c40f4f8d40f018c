package network

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
)

// A Filter says which connections this node's pods may have. Replies, and all that the node itself sends, always pass.
type Filter struct {
	// Ingress and Egress hold the permits of the isolated pods. A pod that is absent is open in that direction.
	Ingress, Egress map[netip.Addr][]Permit
	// Groups are the peers that permits name.
	Groups map[string][]Range
	// NameServer is judged at this address, and not at the one on the host to which its route leads.
	NameServer netip.Addr
}

// A Permit lets some connections through.
type Permit struct {
	Group               string // empty means any peer
	Protocol            string // empty means any, and then any port
	FirstPort, LastPort uint16
}

// A Range holds the IPv4 addresses from First up to and including Last.
type Range struct{ First, Last netip.Addr }

// RangeOf returns the addresses of an IPv4 prefix.
func RangeOf(prefix netip.Prefix) Range {
	first := prefix.Masked().Addr()
	return Range{first, offset(first, int(^uint32(0)>>prefix.Bits()))}
}

// Contains reports whether the address is in the range.
func (r Range) Contains(address netip.Addr) bool {
	return r.First.Compare(address) <= 0 && address.Compare(r.Last) <= 0
}

// AddGroup names a group by its addresses, so that equal groups are one, and a name never changes its meaning.
func (f *Filter) AddGroup(ranges []Range) (name string) {
	var merged []Range
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return a.First.Compare(b.First) }) {
		if last := len(merged) - 1; last < 0 || merged[last].Last.Less(r.First.Prev()) {
			merged = append(merged, r)
		} else if merged[last].Last.Less(r.Last) {
			merged[last].Last = r.Last
		}
	}
	var content []byte
	for _, r := range merged {
		content = append(append(content, r.First.AsSlice()...), r.Last.AsSlice()...)
	}
	name = fmt.Sprintf("peers-%.12x", sha256.Sum256(content))
	if f.Groups == nil {
		f.Groups = map[string][]Range{}
	}
	f.Groups[name] = merged
	return name
}

// Isolates reports whether the filter restricts the pod at an address.
func (f *Filter) Isolates(pod netip.Addr) bool {
	_, in := f.Ingress[pod]
	_, out := f.Egress[pod]
	return in || out
}

func (f *Filter) empty() bool { return len(f.Ingress)+len(f.Egress) == 0 }
