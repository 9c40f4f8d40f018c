package network

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

func table(name string) *nftables.Table {
	return &nftables.Table{Name: name, Family: nftables.TableFamilyIPv4}
}

func hasTable(name string) bool {
	_, err := new(nftables.Conn).ListTableOfFamily(name, nftables.TableFamilyIPv4)
	return err == nil
}

// writeTable replaces the table, in one transaction, by one that masquerades what leaves the subnet.
func writeTable(name string, subnet netip.Prefix) error {
	conn := new(nftables.Conn)
	if hasTable(name) {
		conn.DelTable(table(name))
	}
	chain := conn.AddChain(&nftables.Chain{
		Table: conn.AddTable(table(name)), Name: "postrouting",
		Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	})
	const source, destination = 12, 16 // Offsets in the IPv4 header.
	conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: slices.Concat(
		matchAddress(source, expr.CmpOpEq, subnet),
		matchAddress(destination, expr.CmpOpNeq, subnet),
		matchAddress(destination, expr.CmpOpNeq, netip.MustParsePrefix("224.0.0.0/3")), // Multicast and broadcast.
		[]expr.Any{&expr.Masq{}},
	)})
	return conn.Flush()
}

func matchAddress(offset uint32, op expr.CmpOp, prefix netip.Prefix) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: net.CIDRMask(prefix.Bits(), 32), Xor: make([]byte, 4)},
		&expr.Cmp{Op: op, Register: 1, Data: prefix.Addr().AsSlice()},
	}
}

func deleteTable(name string) error {
	if !hasTable(name) {
		return nil
	}
	conn := new(nftables.Conn)
	conn.DelTable(table(name))
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("delete the nftables table %s: %w", name, err)
	}
	return nil
}

// firewallWarnings finds chains that drop forwarded traffic and make no exception for the bridge. No rule in
// Pinnace's own table can undo such a drop.
func firewallWarnings(bridge string) []string {
	const symptom = "The host's firewall drops forwarded traffic (%s), so pods reach neither each other nor the outside. To allow it, run: %s"
	var warnings []string
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return nil // The first pod reports the lack of nftables.
	}
	defer func() { _ = conn.CloseLasting() }()
	chains, _ := conn.ListChains()
	for _, chain := range chains {
		if dropsForwarded(conn, chain) && !mentions(conn, chains, chain.Table, bridge) {
			warnings = append(warnings, fmt.Sprintf(symptom, "chain "+chain.Name+" of table "+chain.Table.Name, cure(chain, bridge)))
		}
	}
	// The older kernel interface is invisible to nftables, and only its own program can read it.
	if tables, _ := os.ReadFile("/proc/net/ip_tables_names"); bytes.Contains(tables, []byte("filter")) {
		rules, _ := exec.Command("iptables-legacy", "-S").Output()
		if bytes.Contains(rules, []byte("-P FORWARD DROP")) && !bytes.Contains(rules, []byte(bridge)) {
			warnings = append(warnings, fmt.Sprintf(symptom, "chain FORWARD of iptables-legacy", iptablesCure("iptables-legacy", bridge)))
		}
	}
	return warnings
}

func dropsForwarded(conn *nftables.Conn, chain *nftables.Chain) bool {
	if family := chain.Table.Family; family != nftables.TableFamilyIPv4 && family != nftables.TableFamilyINet ||
		chain.Hooknum == nil || *chain.Hooknum != *nftables.ChainHookForward {
		return false
	}
	if chain.Policy != nil && *chain.Policy == nftables.ChainPolicyDrop {
		return true
	}
	rules, _ := conn.GetRules(chain.Table, chain)
	return slices.ContainsFunc(rules, dropsEverything)
}

func dropsEverything(rule *nftables.Rule) bool {
	for _, e := range rule.Exprs {
		switch e := e.(type) {
		case *expr.Counter, *expr.Log:
		case *expr.Reject:
			return true
		case *expr.Target:
			return e.Name == "REJECT"
		case *expr.Verdict:
			return e.Kind == expr.VerdictDrop
		default:
			return false
		}
	}
	return false
}

// mentions reports whether any rule of a table names the link.
func mentions(conn *nftables.Conn, chains []*nftables.Chain, t *nftables.Table, link string) bool {
	for _, chain := range chains {
		if chain.Table.Name != t.Name || chain.Table.Family != t.Family {
			continue
		}
		rules, _ := conn.GetRules(chain.Table, chain)
		for _, rule := range rules {
			for _, e := range rule.Exprs {
				if comparison, ok := e.(*expr.Cmp); ok && strings.TrimRight(string(comparison.Data), "\x00") == link {
					return true
				}
			}
		}
	}
	return false
}

func cure(chain *nftables.Chain, bridge string) string {
	family := "inet"
	if chain.Table.Family == nftables.TableFamilyIPv4 {
		family = "ip"
	}
	switch {
	case chain.Table.Name == "firewalld":
		return "firewall-cmd --zone=trusted --add-interface=" + bridge
	case family == "ip" && chain.Name == "FORWARD": // Docker's and ufw's rules are made with iptables.
		return iptablesCure("iptables", bridge)
	}
	insert := fmt.Sprintf("nft insert rule %s %s %s", family, chain.Table.Name, chain.Name)
	return fmt.Sprintf("%[1]s iifname %[2]s accept && %[1]s oifname %[2]s ct state established,related accept", insert, bridge)
}

func iptablesCure(program, bridge string) string {
	return fmt.Sprintf("%[1]s -I FORWARD -i %[2]s -j ACCEPT && %[1]s -I FORWARD -o %[2]s -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT", program, bridge)
}
