package network

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"reflect"
	"slices"

	"github.com/vishvananda/netlink"
)

// ClaimServiceRange implements Forwarder. The route gives the host's own connections the bridge's address as their
// source, by which the table knows them, and makes them possible with no default route.
func (n *Network) ClaimServiceRange(serviceRange netip.Prefix) ([]string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if serviceRange.Overlaps(n.podRange) {
		return nil, fmt.Errorf("the Service range %s overlaps the pod range %s: change --service-cluster-ip-range or --cluster-cidr", serviceRange, n.podRange)
	}
	claims, err := hostClaims()
	if err != nil {
		return nil, fmt.Errorf("list the host's routes: %w", err)
	}
	n.layout.serviceRange, n.written = serviceRange, nil
	routable, warnings := checkServiceRange(serviceRange, n.name, claims)
	if !routable {
		return warnings, nil
	}
	err = netlink.RouteReplace(&netlink.Route{
		LinkIndex: n.raised, Scope: netlink.SCOPE_LINK,
		Dst: linkAddress(serviceRange.Addr(), serviceRange).IPNet, Src: n.layout.subnet.Addr().Next().AsSlice(),
	})
	if err != nil {
		return nil, fmt.Errorf("route the Service range %s to %s: %w", serviceRange, n.name, err)
	}
	return warnings, nil
}

// Stage implements Forwarder.
func (n *Network) Stage(set []Route, remove []Frontend) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, frontend := range remove {
		delete(n.wanted, frontend)
		n.unwritten[frontend] = true
	}
	for _, route := range set {
		n.wanted[route.Frontend] = route
		n.unwritten[route.Frontend] = true
	}
}

// Commit implements Forwarder.
func (n *Network) Commit() error {
	changes, err := n.commitRules()
	if err != nil || len(changes.frontends) == 0 {
		return err
	}
	if err = changes.forgetStaleFlows(); err != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		maps.Copy(n.unswept, changes.frontends)
	}
	return err
}

func (n *Network) commitRules() (udpChanges, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.writeRules(); err != nil || len(n.unswept) == 0 {
		return udpChanges{}, err
	}
	changes := udpChanges{layout: n.layout, frontends: n.unswept, routes: maps.Clone(n.written)}
	n.unswept = map[Frontend]bool{}
	return changes, nil
}

// writeRules brings the table up to date in one transaction. The caller holds mu.
func (n *Network) writeRules() error {
	tx, err := newTransaction(n.name)
	if err != nil {
		return err
	}
	// Reloading the host's firewall may have flushed the table.
	if exists := hasTable(tx.table); !exists || n.written == nil {
		_, err := os.Stat(sysctlDir + bridgeNetfilter)
		tx.resetTable(exists, n.layout, err == nil)
		n.written, n.writtenFilter, n.writtenPeers = map[Frontend]Route{}, &Filter{}, nil
		for frontend := range n.wanted {
			n.unwritten[frontend] = true
		}
	}
	masqueraded := masqueradedAddresses(n.written)
	for frontend := range n.unwritten {
		old, route := n.written[frontend], n.wanted[frontend]
		if reflect.DeepEqual(old, route) {
			continue
		}
		tx.replaceRoute(old, route)
		if n.written[frontend] = route; !route.Frontend.IsValid() {
			delete(n.written, frontend)
		}
		if frontend.Protocol == "UDP" {
			n.unswept[frontend] = true
		}
	}
	clear(n.unwritten)
	if addresses := masqueradedAddresses(n.written); !slices.Equal(addresses, masqueraded) {
		tx.hideClientsAt(addresses)
	}
	if n.writtenFilter != n.wantedFilter {
		tx.replaceFilter(n.writtenFilter, n.wantedFilter, n.layout.subnet)
		tx.blockIPv6(!n.wantedFilter.empty())
		n.writtenFilter = n.wantedFilter
	}
	if !slices.Equal(n.writtenPeers, n.wantedPeers) {
		tx.guardTunnel(n.wantedPeers)
		n.writtenPeers = n.wantedPeers
	}
	if err := tx.commit(); err != nil {
		n.written = nil
		return fmt.Errorf("write the nftables table %s, which needs the kernel modules nf_tables, nft_ct, nft_fib_ipv4, "+
			"nft_masq, nft_nat, nft_numgen and nft_reject_ipv4: %w", n.name, err)
	}
	return n.routeLoopback()
}

func masqueradedAddresses(routes map[Frontend]Route) (addresses []netip.Addr) {
	for frontend, route := range routes {
		if route.Masquerade {
			addresses = append(addresses, frontend.Addr())
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
