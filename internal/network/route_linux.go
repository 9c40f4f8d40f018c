package network

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

func (r Route) chainName() string {
	return fmt.Sprintf("%s-%s-%d", r.Frontend.Protocol, r.Frontend.Addr(), r.Frontend.Port())
}

// clientsSet names the set of clients that stick to a backend.
func (r Route) clientsSet(backend netip.AddrPort) string {
	return fmt.Sprintf("%s-to-%s-%d", r.chainName(), backend.Addr(), backend.Port())
}

func (r Route) clientsSets() (names []string) {
	if r.Affinity > 0 {
		for _, backend := range r.backends() {
			names = append(names, r.clientsSet(backend))
		}
	}
	return names
}

// memberships lists the route's elements in the table's fixed sets.
func (r Route) memberships() map[string][]nftables.SetElement {
	if !r.Frontend.IsValid() {
		return nil
	}
	key := r.Frontend.key()
	if len(r.Choices) == 0 {
		return map[string][]nftables.SetElement{refusedSet: {{Key: key}}}
	}
	sets := map[string][]nftables.SetElement{forwardedSet: {{Key: key, VerdictData: &expr.Verdict{Kind: expr.VerdictGoto, Chain: r.chainName()}}}}
	if r.Masquerade {
		sets[masqueradedSet] = []nftables.SetElement{{Key: key}}
	}
	return sets
}

// replaceRoute changes one frontend's rules. Either route may be zero. Backends that stay keep their clients.
func (tx *transaction) replaceRoute(old, route Route) {
	before, after := old.memberships(), route.memberships()
	for name, elements := range before {
		if after[name] == nil {
			tx.check(tx.conn.SetDeleteElements(tx.set(name), []nftables.SetElement{{Key: elements[0].Key}}))
		}
	}
	if len(old.Choices) > 0 {
		tx.conn.FlushChain(tx.chain(old.chainName()))
		if len(route.Choices) == 0 {
			tx.conn.DelChain(tx.chain(old.chainName()))
		}
	}
	tx.replaceClientsSets(old.clientsSets(), route.clientsSets())
	if len(route.Choices) > 0 {
		tx.fillChain(route)
	}
	for name, elements := range after {
		if before[name] == nil {
			tx.check(tx.conn.SetAddElements(tx.set(name), elements))
		}
	}
}

func (tx *transaction) replaceClientsSets(before, after []string) {
	for _, name := range before {
		if !slices.Contains(after, name) {
			tx.conn.DelSet(tx.set(name))
		}
	}
	for _, name := range after {
		if !slices.Contains(before, name) {
			set := tx.set(name, nftables.TypeIPAddr)
			set.Dynamic, set.HasTimeout = true, true
			tx.check(tx.conn.AddSet(set, nil))
		}
	}
}

func (tx *transaction) fillChain(route Route) {
	chain := tx.conn.AddChain(tx.chain(route.chainName()))
	remember := func(backend netip.AddrPort) clause {
		if route.Affinity == 0 {
			return nil
		}
		return clause{loadAddress(source, first), &expr.Dynset{
			SrcRegKey: first, SetName: route.clientsSet(backend), Operation: unix.NFT_DYNSET_OP_UPDATE, Timeout: route.Affinity,
		}}
	}
	for _, choice := range route.Choices {
		clients := inRange(source, choice.Clients)
		if route.Affinity > 0 {
			for _, backend := range choice.Backends {
				tx.rule(chain, clients, clause{loadAddress(source, first)}, inSet(route.clientsSet(backend)), remember(backend), sendTo(backend))
			}
		}
		for i, backend := range choice.Backends {
			tx.rule(chain, clients, oneIn(len(choice.Backends)-i), remember(backend), sendTo(backend))
		}
	}
	tx.rule(chain, verdict(expr.VerdictDrop, ""))
}
