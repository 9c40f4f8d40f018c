package network

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// The table's sets. It uses no packet marks, since VPNs and firewalls on the host have their own uses for every bit.
const (
	forwardedSet   = "forwarded"   // maps frontends to their chains
	refusedSet     = "refused"     // frontends with no backend
	masqueradedSet = "masqueraded" // frontends that hide their clients
	hairpinSet     = "hairpin"     // each pod address paired with itself
)

const hideClientsChain = "hide-clients"

// maxTransaction bounds the socket's buffers, which must hold a whole transaction and all its acknowledgements.
const maxTransaction = 256 << 20

// layout is what the table's fixed rules depend on.
type layout struct {
	subnet       netip.Prefix
	serviceRange netip.Prefix // zero if the node serves none
	podRange     netip.Prefix // of all machines; zero for a node on its own
}

func table(name string) *nftables.Table {
	return &nftables.Table{Name: name, Family: nftables.TableFamilyIPv4}
}

func ipv6Table(name string) *nftables.Table {
	return &nftables.Table{Name: name, Family: nftables.TableFamilyIPv6}
}

func hasTable(t *nftables.Table) bool {
	_, err := new(nftables.Conn).ListTableOfFamily(t.Name, t.Family)
	return err == nil
}

func deleteTable(name string) error {
	conn := new(nftables.Conn)
	for _, t := range []*nftables.Table{table(name), ipv6Table(name)} {
		if hasTable(t) {
			conn.DelTable(t)
		}
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("delete the nftables table %s: %w", name, err)
	}
	return nil
}

// A transaction collects changes to the table, of which packets see all or none.
type transaction struct {
	conn  *nftables.Conn
	table *nftables.Table
	err   error
}

func newTransaction(name string) (*transaction, error) {
	conn, err := nftables.New(nftables.WithSockOptions(func(socket *netlink.Conn) error {
		return errors.Join(socket.SetReadBuffer(maxTransaction), socket.SetWriteBuffer(maxTransaction))
	}))
	return &transaction{conn: conn, table: table(name)}, err
}

func (tx *transaction) check(err error) { tx.err = errors.Join(tx.err, err) }

func (tx *transaction) commit() error {
	if tx.err != nil {
		return tx.err
	}
	return tx.conn.Flush()
}

func (tx *transaction) chain(name string) *nftables.Chain {
	return &nftables.Chain{Table: tx.table, Name: name}
}

func (tx *transaction) rule(chain *nftables.Chain, clauses ...clause) {
	tx.conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: slices.Concat(clauses...)})
}

// set has an ID, though only names are used, as the library would otherwise take one from an unguarded global.
func (tx *transaction) set(name string, key ...nftables.SetDatatype) *nftables.Set {
	set := &nftables.Set{Table: tx.table, Name: name, ID: 1}
	if len(key) == 1 {
		set.KeyType = key[0]
	} else if len(key) > 1 {
		set.KeyType = nftables.MustConcatSetType(key...)
	}
	return set
}

func (tx *transaction) hook(name string, kind nftables.ChainType, hook *nftables.ChainHook, priority *nftables.ChainPriority) *nftables.Chain {
	return tx.conn.AddChain(&nftables.Chain{Table: tx.table, Name: name, Type: kind, Hooknum: hook, Priority: priority})
}

// resetTable replaces the table by one with no routes.
func (tx *transaction) resetTable(exists bool, l layout, bridgeIsFiltered bool) {
	if exists {
		tx.conn.DelTable(tx.table)
	}
	tx.conn.AddTable(tx.table)
	for _, name := range []string{forwardedSet, refusedSet, masqueradedSet} {
		set := tx.set(name, nftables.TypeIPAddr, nftables.TypeInetProto, nftables.TypeInetService)
		if name == forwardedSet {
			set.IsMap, set.DataType = true, nftables.TypeVerdict
		}
		tx.check(tx.conn.AddSet(set, nil))
	}
	tx.addDispatch(l)
	tx.addRefusal(l)
	tx.guardLoopback()
	tx.addMasquerade(l.subnet, cmp.Or(l.podRange, l.subnet), bridgeIsFiltered)
}

// addDispatch sends each new connection to the chain of its frontend.
func (tx *transaction) addDispatch(l layout) {
	dispatch := tx.conn.AddChain(tx.chain("dispatch"))
	if l.serviceRange.IsValid() { // Cluster IPs are for this node's pods and host. Another cluster may have the same.
		tx.rule(dispatch, inRange(destination, l.serviceRange), outOfRange(source, l.subnet), verdict(expr.VerdictReturn, ""))
	}
	tx.rule(dispatch, loadFrontend(), follow(forwardedSet))
	tx.rule(dispatch, toHost(), loadPortAt(netip.IPv4Unspecified()), follow(forwardedSet))
	jump := verdict(expr.VerdictJump, dispatch.Name)
	tx.rule(tx.hook("prerouting", nftables.ChainTypeNAT, nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest),
		outOfRange(destination, loopbackRange()), jump) // Frontends there are for the host alone.
	tx.rule(tx.hook("output", nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest), jump)
}

// addRefusal turns away new connections that dispatch has found no backend for.
func (tx *transaction) addRefusal(l layout) {
	const portUnreachable = 3
	refuse := tx.conn.AddChain(tx.chain("refuse"))
	tx.rule(refuse, clause{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: first}, compare(expr.CmpOpEq, []byte{unix.IPPROTO_TCP}),
		&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}, // Unlike ICMP errors, resets have no rate limit.
	})
	tx.rule(refuse, clause{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: portUnreachable}})

	screen, toRefuse := tx.conn.AddChain(tx.chain("screen")), verdict(expr.VerdictGoto, refuse.Name)
	tx.rule(screen, tracked(expr.CtKeySTATUS, statusDNAT), verdict(expr.VerdictReturn, ""))
	if l.serviceRange.IsValid() {
		tx.rule(screen, inRange(destination, l.serviceRange), inRange(source, l.subnet), toRefuse)
		tx.rule(screen, inRange(destination, l.serviceRange), verdict(expr.VerdictReturn, ""))
	}
	tx.rule(screen, loadFrontend(), inSet(refusedSet), toRefuse)
	tx.rule(screen, toHost(), loadPortAt(netip.IPv4Unspecified()), inSet(refusedSet), toRefuse)
	for name, hook := range map[string]*nftables.ChainHook{
		"screen-input": nftables.ChainHookInput, "screen-forward": nftables.ChainHookForward, "screen-output": nftables.ChainHookOutput,
	} {
		tx.rule(tx.hook(name, nftables.ChainTypeFilter, hook, nftables.ChainPriorityFilter),
			tracked(expr.CtKeySTATE, expr.CtStateBitNEW), verdict(expr.VerdictJump, screen.Name))
	}
}

// addMasquerade gives the node's address to connections whose answers would otherwise not pass through it.
func (tx *transaction) addMasquerade(subnet, allPods netip.Prefix, bridgeIsFiltered bool) {
	var pairs []nftables.SetElement
	for address := subnet.Addr().Next().Next(); subnet.Contains(address); address = address.Next() {
		pairs = append(pairs, nftables.SetElement{Key: slices.Repeat(address.AsSlice(), 2)})
	}
	tx.check(tx.conn.AddSet(tx.set(hairpinSet, nftables.TypeIPAddr, nftables.TypeIPAddr), pairs))

	chain := tx.hook("postrouting", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource)
	masquerade, redirected := clause{&expr.Masq{}}, tracked(expr.CtKeySTATUS, statusDNAT)
	tx.rule(chain, inRange(source, subnet), outOfRange(destination, allPods), outOfRange(destination, multicastAndBroadcast()), masquerade)
	tx.rule(chain, redirected, clause{loadAddress(source, first), loadAddress(destination, second)}, inSet(hairpinSet), masquerade)
	tx.rule(chain, redirected, inRange(source, loopbackRange()), inRange(destination, subnet), masquerade)
	tx.rule(chain, redirected, verdict(expr.VerdictJump, tx.conn.AddChain(tx.chain(hideClientsChain)).Name))
	if !bridgeIsFiltered {
		tx.rule(chain, redirected, inRange(source, subnet), masquerade)
	}
}

// hideClientsAt has a rule for each address, because `nft list` aborts on a rule that looks the original address up
// in a set, in the only form that the library can write.
func (tx *transaction) hideClientsAt(addresses []netip.Addr) {
	chain := tx.chain(hideClientsChain)
	tx.conn.FlushChain(chain)
	for _, address := range addresses {
		var asked clause
		if !address.IsUnspecified() {
			asked = clause{&expr.Ct{Key: expr.CtKeyDST, Register: first}, compare(expr.CmpOpEq, address.AsSlice())}
		}
		tx.rule(chain, asked, loadOriginalPortAt(address), inSet(masqueradedSet), clause{&expr.Masq{}})
	}
}
