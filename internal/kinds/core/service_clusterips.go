package core

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// allocateClusterIPs gives the Service an address in each family for which it holds none yet.
func allocateClusterIPs(r *kinds.Request, s *corev1.Service, old *corev1.ServiceSpec) error {
	spec, held := &s.Spec, 0
	if !hasClusterIP(spec) || isHeadless(spec) || old != nil && isHeadless(old) {
		return nil
	}
	if old != nil {
		held = len(old.ClusterIPs)
	}
	for i := held; i < len(spec.IPFamilies); i++ {
		ranges := serviceRanges(r, spec.IPFamilies[i])
		if i < len(spec.ClusterIPs) {
			if err := checkClusterIP(r, spec.ClusterIPs[i], ranges); err != nil {
				return invalidService(s, field.Invalid(field.NewPath("spec", "clusterIPs"), spec.ClusterIPs,
					fmt.Sprintf("failed to allocate IP %s: %v", spec.ClusterIPs[i], err)))
			}
			continue
		}
		ip, found := pickClusterIP(r, ranges)
		if !found {
			return apierrors.NewInternalError(errors.New("failed to allocate a serviceIP: range is full"))
		}
		spec.ClusterIPs = append(spec.ClusterIPs, ip.String())
		spec.ClusterIP = spec.ClusterIPs[0]
	}
	return nil
}

// serviceRanges lists a family's configured range, and then those that ServiceCIDR objects add.
func serviceRanges(r *kinds.Request, family corev1.IPFamily) []netip.Prefix {
	ranges := slices.Clone(r.ServiceCIDRs)
	if r.Enabled("MultiCIDRServiceAllocator") {
		for _, obj := range r.Stored(networkingv1beta1.Resource("servicecidrs")) {
			if obj.GetDeletionTimestamp() != nil {
				continue
			}
			for _, cidr := range obj.(*networkingv1beta1.ServiceCIDR).Spec.CIDRs {
				ranges = append(ranges, netip.MustParsePrefix(cidr))
			}
		}
	}
	return slices.DeleteFunc(ranges, func(prefix netip.Prefix) bool { return familyOfRange(prefix) != family })
}

// checkClusterIP says why a user cannot have the address that they ask for.
func checkClusterIP(r *kinds.Request, text string, ranges []netip.Prefix) error {
	ip, _ := netip.AddrFromSlice(netutils.ParseIPSloppy(text))
	ip = ip.Unmap()
	if !slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return isHostOf(prefix, ip) }) {
		return fmt.Errorf("the provided IP (%s) is not in the valid range. The range of valid IPs is %s", ip, ranges[0])
	}
	// Kubernetes checks only the range in a dry run.
	if !r.DryRun && r.Taken(kinds.IPAllocation(text)) {
		return errors.New("provided IP is already allocated")
	}
	return nil
}

func pickClusterIP(r *kinds.Request, ranges []netip.Prefix) (netip.Addr, bool) {
	if r.DryRun {
		// The network's own address, so that the answer cannot be taken for a reservation.
		return ranges[0].Masked().Addr(), true
	}
	for _, prefix := range ranges {
		hosts, staticBand := hostCount(prefix), 0
		if addresses := addressCount(prefix); addresses > 16 {
			staticBand = min(max(addresses/16, 16), 256)
		}
		offset, found := pickFree(hosts, staticBand, func(offset int) bool {
			return !r.Taken(kinds.IPAllocation(hostAt(prefix, offset).String()))
		})
		if found {
			return hostAt(prefix, offset), true
		}
	}
	return netip.Addr{}, false
}

// addressCount is the size of a range, or of as much of a vast one as addresses are picked from.
func addressCount(prefix netip.Prefix) int { return 1 << min(prefix.Addr().BitLen()-prefix.Bits(), 24) }

// hostCount leaves out the network's own address, and IPv4's broadcast address.
func hostCount(prefix netip.Prefix) int {
	if prefix.Addr().Is4() {
		return max(addressCount(prefix)-2, 0)
	}
	return addressCount(prefix) - 1
}

func hostAt(prefix netip.Prefix, offset int) netip.Addr {
	bytes := prefix.Masked().Addr().AsSlice()
	low := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(low, binary.BigEndian.Uint32(low)+1+uint32(offset))
	ip, _ := netip.AddrFromSlice(bytes)
	return ip
}

func isHostOf(prefix netip.Prefix, ip netip.Addr) bool {
	return prefix.Contains(ip) && prefix.Contains(ip.Prev()) && (ip.Is6() || prefix.Contains(ip.Next()))
}
