package network

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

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
