package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	tunnelPort = 4789
	tunnelID   = 0x70696e
	// tunnelOverhead is the outer IPv4, UDP and VXLAN headers and the inner Ethernet header.
	tunnelOverhead = 50
	tunnelChain    = "tunnel"
)

// tunnelName is as long as the bridge's name, and as unique.
func (n *Network) tunnelName() string { return "pinvxln" + n.name[min(len(n.name), len("pinnace")):] }

// ensureTunnel makes the VXLAN link, anew if the machine's address has changed. Its own address, the first of the
// subnet, is what masqueraded connections to other machines' pods get, so that the answers take the tunnel too.
func (n *Network) ensureTunnel(underlay netlink.Link) (netlink.Link, error) {
	own, subnet := n.placement.Address, n.layout.subnet
	link, _ := netlink.LinkByName(n.tunnelName())
	if tunnel, exists := link.(*netlink.Vxlan); !exists || toAddr(tunnel.SrcAddr) != own {
		attributes := netlink.NewLinkAttrs()
		attributes.Name, attributes.HardwareAddr = n.tunnelName(), hardwareAddress(subnet.Addr())
		link = &netlink.Vxlan{LinkAttrs: attributes, VxlanId: tunnelID, Port: tunnelPort, SrcAddr: own.AsSlice()}
		if err := errors.Join(deleteLink(n.tunnelName()), netlink.LinkAdd(link)); err != nil {
			return nil, fmt.Errorf("add the link %s, which needs the kernel module vxlan, and no other cluster's node on this machine: %w", n.tunnelName(), err)
		}
		_ = turnOn("ipv6/conf/" + n.tunnelName() + "/disable_ipv6")
	}
	return link, errors.Join(
		netlink.LinkSetMTU(link, underlay.Attrs().MTU-tunnelOverhead),
		netlink.AddrReplace(link, linkAddress(subnet.Addr(), netip.PrefixFrom(subnet.Addr(), 32))),
		netlink.LinkSetUp(link),
	)
}

// setNeighbours tells the tunnel where each peer's end is, so that it has nothing to learn or to ask.
func setNeighbours(tunnel netlink.Link, peers []Peer) (err error) {
	index := tunnel.Attrs().Index
	for _, family := range []int{unix.AF_INET, unix.AF_BRIDGE} {
		var wanted []netlink.Neigh
		for _, peer := range peers {
			entry := netlink.Neigh{
				LinkIndex: index, Family: family, State: netlink.NUD_PERMANENT,
				IP: net.IP(peer.Subnet.Addr().AsSlice()), HardwareAddr: hardwareAddress(peer.Subnet.Addr()),
			}
			if family == unix.AF_BRIDGE {
				entry.IP, entry.Flags = peer.Address.AsSlice(), netlink.NTF_SELF
			}
			wanted = append(wanted, entry)
		}
		existing, listErr := consistently(func() ([]netlink.Neigh, error) { return netlink.NeighList(index, family) })
		for _, old := range existing {
			same := func(entry netlink.Neigh) bool {
				return entry.IP.Equal(old.IP) && slices.Equal(entry.HardwareAddr, old.HardwareAddr)
			}
			if old.State == netlink.NUD_PERMANENT && !slices.ContainsFunc(wanted, same) {
				err = errors.Join(err, netlink.NeighDel(&old))
			}
		}
		err = errors.Join(err, listErr)
		for _, entry := range wanted {
			err = errors.Join(err, netlink.NeighSet(&entry))
		}
	}
	return err
}

// guardTunnel takes tunnel packets only from peers. A pod's are dropped on their way out, where they would get the
// node's address: with them it could pose as any other pod.
func (tx *transaction) guardTunnel(peers []Peer) {
	chain := tx.hook(tunnelChain, nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter)
	outgoing := tx.hook(tunnelChain+"-forward", nftables.ChainTypeFilter, nftables.ChainHookForward, nftables.ChainPriorityFilter)
	tx.conn.FlushChain(chain)
	tx.conn.FlushChain(outgoing)
	const idOffset = 12 // past the UDP header and VXLAN's flags
	tunnelled := clause{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: first}, compare(expr.CmpOpEq, []byte{unix.IPPROTO_UDP}),
		loadPort(first), compare(expr.CmpOpEq, []byte{tunnelPort >> 8, tunnelPort & 0xff}),
		&expr.Payload{DestRegister: first, Base: expr.PayloadBaseTransportHeader, Offset: idOffset, Len: 3},
		compare(expr.CmpOpEq, []byte{tunnelID >> 16, tunnelID >> 8 & 0xff, tunnelID & 0xff}),
	}
	for _, peer := range peers {
		tx.rule(chain, tunnelled, inRange(source, netip.PrefixFrom(peer.Address, 32)), verdict(expr.VerdictAccept, ""))
	}
	tx.rule(chain, tunnelled, verdict(expr.VerdictDrop, ""))
	tx.rule(outgoing, tunnelled, verdict(expr.VerdictDrop, ""))
}
