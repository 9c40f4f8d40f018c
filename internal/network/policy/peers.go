package policy

import (
	"net/netip"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	netutils "k8s.io/utils/net"

	"github.com/pinnace-k8s/pinnace/internal/network"
)

// addresses lists where the peers of a policy in a namespace are.
func (w world) addresses(namespace string, peers []networkingv1.NetworkPolicyPeer) (ranges []network.Range) {
	for _, peer := range peers {
		if peer.IPBlock != nil {
			ranges = append(ranges, blockRanges(peer.IPBlock)...)
			continue
		}
		namespaces := map[string]bool{namespace: true}
		if peer.NamespaceSelector != nil {
			clear(namespaces)
			selects := matcher(peer.NamespaceSelector)
			for name, set := range w.namespaces {
				namespaces[name] = selects(set)
			}
		}
		selects := matcher(peer.PodSelector)
		for _, m := range w.members {
			if namespaces[m.Namespace] && selects(m.Labels) {
				ranges = append(ranges, network.Range{First: m.address, Last: m.address})
			}
		}
	}
	return ranges
}

// matcher matches everything without a selector, and nothing with an invalid one.
func matcher(selector *metav1.LabelSelector) func(map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return func(set map[string]string) bool {
		return selector == nil || err == nil && parsed.Matches(labels.Set(set))
	}
}

func blockRanges(block *networkingv1.IPBlock) []network.Range {
	whole, ok := parseRange(block.CIDR)
	if !ok {
		return nil
	}
	ranges := []network.Range{whole}
	for _, text := range block.Except {
		if hole, ok := parseRange(text); ok {
			ranges = without(ranges, hole)
		}
	}
	return ranges
}

// parseRange takes leading zeros, as the API does. It refuses IPv6, which no pod of this node has.
func parseRange(cidr string) (network.Range, bool) {
	_, parsed, err := netutils.ParseCIDRSloppy(cidr)
	if err != nil {
		return network.Range{}, false
	}
	prefix, _ := netip.ParsePrefix(parsed.String())
	if !prefix.Addr().Is4() {
		return network.Range{}, false
	}
	return network.RangeOf(prefix), true
}

func without(ranges []network.Range, hole network.Range) (rest []network.Range) {
	for _, r := range ranges {
		if r.Last.Less(hole.First) || hole.Last.Less(r.First) {
			rest = append(rest, r)
			continue
		}
		if r.First.Less(hole.First) {
			rest = append(rest, network.Range{First: r.First, Last: hole.First.Prev()})
		}
		if hole.Last.Less(r.Last) {
			rest = append(rest, network.Range{First: hole.Last.Next(), Last: r.Last})
		}
	}
	return rest
}
