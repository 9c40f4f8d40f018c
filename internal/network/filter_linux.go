package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// The chains that exist while a pod is isolated.
const filterNamesChain, filterInputChain, filterForwardChain = "filter-names", "filter-input", "filter-forward"

// elementsPerMessage keeps a list of elements within the 64 KiB of a netlink attribute.
const elementsPerMessage = 1000

// A side is one direction of a pod's connections.
type side struct {
	name      string // of the map from pods to their chains
	pod, peer uint32 // where the packet has their addresses
}

func ingress() side { return side{"ingress", destination, source} }
func egress() side  { return side{"egress", source, destination} }

func (s side) chainName(pod netip.Addr) string { return s.name + "-" + pod.String() }

// judge drops the packet if its pod is isolated and has no permit for it.
func (s side) judge() clause { return append(clause{loadAddress(s.pod, first)}, follow(s.name)...) }

// StageFilter implements Forwarder.
func (n *Network) StageFilter(filter Filter) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.wantedFilter = &filter; filter.empty() {
		return nil
	}
	err := turnOn(bridgeNetfilter)
	if hasIPv6() {
		err = errors.Join(err, turnOn("bridge/bridge-nf-call-ip6tables"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the kernel does not filter traffic between pods: run `modprobe br_netfilter`")
	} else if err != nil {
		return fmt.Errorf("turn on the filtering of traffic between pods: %w", err)
	}
	return nil
}

func hasIPv6() bool {
	_, err := os.Stat(sysctlDir + "ipv6")
	return err == nil
}

// replaceFilter rewrites the chains of the pods whose permits differ.
func (tx *transaction) replaceFilter(old, filter *Filter, subnet netip.Prefix) {
	if old.empty() && !filter.empty() {
		tx.addFilterHooks(subnet, filter.NameServer)
	}
	for name, ranges := range filter.Groups {
		if _, exists := old.Groups[name]; !exists {
			tx.addGroup(name, ranges)
		}
	}
	tx.replacePermits(ingress(), old.Ingress, filter.Ingress)
	tx.replacePermits(egress(), old.Egress, filter.Egress)
	for name := range old.Groups {
		if _, stays := filter.Groups[name]; !stays {
			tx.conn.DelSet(tx.set(name))
		}
	}
	if !old.empty() && filter.empty() {
		tx.removeFilterHooks()
	}
}

// addFilterHooks judges every packet from a connection's client, and not only the first, so that a connection ends
// with its permit. The hooks come after Services have chosen a backend, and before any masquerade.
func (tx *transaction) addFilterHooks(subnet netip.Prefix, nameServer netip.Addr) {
	for _, s := range []side{ingress(), egress()} {
		pods := tx.set(s.name, nftables.TypeIPAddr)
		pods.IsMap, pods.DataType = true, nftables.TypeVerdict
		tx.check(tx.conn.AddSet(pods, nil))
	}
	names := tx.hook(filterNamesChain, nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityMangle)
	input := tx.hook(filterInputChain, nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter)
	forward := tx.hook(filterForwardChain, nftables.ChainTypeFilter, nftables.ChainHookForward, nftables.ChainPriorityFilter)
	accept := verdict(expr.VerdictAccept, "")
	for _, chain := range []*nftables.Chain{input, forward} {
		const reply = 1 // IP_CT_DIR_REPLY
		tx.rule(chain, clause{&expr.Ct{Key: expr.CtKeyDIRECTION, Register: first}, compare(expr.CmpOpEq, []byte{reply})}, accept)
		tx.rule(chain, tracked(expr.CtKeySTATE, expr.CtStateBitRELATED), accept)
	}
	if nameServer.IsValid() {
		asked := compare(expr.CmpOpEq, nameServer.AsSlice())
		tx.rule(names, clause{loadAddress(destination, first), asked}, egress().judge())
		tx.rule(input, clause{&expr.Ct{Key: expr.CtKeyDST, Register: first}, asked}, accept)
	}
	tx.rule(input, egress().judge())
	// A packet for everyone would reach isolated pods without bearing their address.
	for _, everyone := range []netip.Prefix{multicastAndBroadcast(), netip.PrefixFrom(RangeOf(subnet).Last, 32)} {
		tx.rule(forward, inRange(source, subnet), inRange(destination, everyone), verdict(expr.VerdictDrop, ""))
	}
	tx.rule(forward, egress().judge())
	tx.rule(forward, ingress().judge())
}

func (tx *transaction) removeFilterHooks() {
	for _, name := range []string{filterNamesChain, filterInputChain, filterForwardChain} {
		tx.conn.FlushChain(tx.chain(name))
		tx.conn.DelChain(tx.chain(name))
	}
	tx.conn.DelSet(tx.set(ingress().name))
	tx.conn.DelSet(tx.set(egress().name))
}

// blockIPv6 keeps pods from going round the filter by their link-local addresses. That takes a second table.
func (tx *transaction) blockIPv6(block bool) {
	blocker := ipv6Table(tx.table.Name)
	switch exists := hasTable(blocker); {
	case exists && !block:
		tx.conn.DelTable(blocker)
	case !exists && block && hasIPv6():
		chain := tx.conn.AddChain(&nftables.Chain{
			Table: tx.conn.AddTable(blocker), Name: filterForwardChain,
			Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter,
		})
		tx.rule(chain, arrivedOn(blocker.Name), verdict(expr.VerdictDrop, ""))
	}
}

func (tx *transaction) addGroup(name string, ranges []Range) {
	set := tx.set(name, nftables.TypeIPAddr)
	set.Interval = true
	tx.check(tx.conn.AddSet(set, nil))
	var bounds []nftables.SetElement
	for _, r := range ranges {
		bounds = append(bounds, nftables.SetElement{Key: r.First.AsSlice()})
		if end := r.Last.Next(); end.IsValid() {
			bounds = append(bounds, nftables.SetElement{Key: end.AsSlice(), IntervalEnd: true})
		}
	}
	for chunk := range slices.Chunk(bounds, elementsPerMessage) {
		tx.check(tx.conn.SetAddElements(set, chunk))
	}
}

func (tx *transaction) replacePermits(s side, before, after map[netip.Addr][]Permit) {
	for pod := range before {
		if _, stays := after[pod]; !stays {
			tx.check(tx.conn.SetDeleteElements(tx.set(s.name), []nftables.SetElement{{Key: pod.AsSlice()}}))
			tx.conn.FlushChain(tx.chain(s.chainName(pod)))
			tx.conn.DelChain(tx.chain(s.chainName(pod)))
		}
	}
	for pod, permits := range after {
		chain := tx.chain(s.chainName(pod))
		switch old, exists := before[pod]; {
		case !exists:
			jump := &expr.Verdict{Kind: expr.VerdictJump, Chain: tx.conn.AddChain(chain).Name}
			tx.check(tx.conn.SetAddElements(tx.set(s.name), []nftables.SetElement{{Key: pod.AsSlice(), VerdictData: jump}}))
		case slices.Equal(old, permits):
			continue
		default:
			tx.conn.FlushChain(chain)
		}
		pass := verdict(expr.VerdictReturn, "")
		tx.rule(chain, inRange(s.peer, netip.PrefixFrom(pod, 32)), pass) // a pod that reaches itself through a Service
		for _, permit := range permits {
			tx.rule(chain, permit.match(s), pass)
		}
		tx.rule(chain, verdict(expr.VerdictDrop, ""))
	}
}

func (p Permit) match(s side) (match clause) {
	if p.Group != "" {
		match = append(clause{loadAddress(s.peer, first)}, inSet(p.Group)...)
	}
	if p.Protocol == "" {
		return match
	}
	return append(match,
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: first}, compare(expr.CmpOpEq, []byte{protocolNumber(p.Protocol)}),
		loadPort(first),
		compare(expr.CmpOpGte, binary.BigEndian.AppendUint16(nil, p.FirstPort)),
		compare(expr.CmpOpLte, binary.BigEndian.AppendUint16(nil, p.LastPort)),
	)
}
