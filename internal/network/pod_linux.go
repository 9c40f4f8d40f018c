package network

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

const podLinkName = "eth0"

// Attach gives the network namespace of a process a link to the bridge, an address and a default route. After a
// failure the caller must still call Detach.
func (n *Network) Attach(sandboxID string, pid int) (netip.Addr, error) {
	bridge, subnet, address, err := n.admit(sandboxID)
	if err != nil {
		return address, err
	}
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return address, err
	}
	defer namespace.Close()
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MTU, attributes.Flags = n.hostLinkName(sandboxID), bridge.Attrs().MTU, unix.IFF_UP
	attributes.MasterIndex = bridge.Attrs().Index
	// One queue, instead of one for each CPU, spares the kernel a wait.
	attributes.NumRxQueues, attributes.NumTxQueues = 1, 1
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerHardwareAddr, pair.PeerNamespace = podLinkName, hardwareAddress(address), netlink.NsFd(namespace)
	if err := netlink.LinkAdd(pair); err != nil {
		return address, fmt.Errorf("add the pod's link, which needs the kernel module veth: %w", err)
	}
	if err := errors.Join(netlink.LinkSetHairpin(pair, true), configurePod(namespace, address, subnet)); err != nil {
		return address, fmt.Errorf("configure the pod's link: %w", err)
	}
	return address, nil
}

func (n *Network) admit(sandboxID string) (bridge netlink.Link, subnet netip.Prefix, address netip.Addr, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if bridge, subnet, _, err = n.ensureBridge(); err == nil {
		err = n.ensureForwarding()
	}
	if err == nil {
		address, err = n.addresses.take(subnet, sandboxID)
	}
	return bridge, subnet, address, err
}

func configurePod(namespace netns.NsHandle, address netip.Addr, subnet netip.Prefix) error {
	inside, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer inside.Close()
	link, err := inside.LinkByName(podLinkName)
	if err != nil {
		return err
	}
	return errors.Join(
		inside.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}),
		inside.AddrAdd(link, linkAddress(address, subnet)),
		inside.LinkSetUp(link),
		inside.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: subnet.Addr().Next().AsSlice()}),
	)
}

// Adopt notes the address of a pod that an earlier process attached.
func (n *Network) Adopt(sandboxID string, address netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addresses.holders[address] = sandboxID
	if address.Compare(n.addresses.last) > 0 {
		n.addresses.last = address
	}
}

// Detach removes a pod's link, if it has one, and frees its address.
func (n *Network) Detach(sandboxID string) error {
	if err := deleteLink(n.hostLinkName(sandboxID)); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addresses.release(sandboxID)
	return nil
}

// hostLinkName begins with "veth", which tells network managers to leave the link alone.
func (n *Network) hostLinkName(sandboxID string) string {
	return fmt.Sprintf("veth%x", sha256.Sum256([]byte(n.name+sandboxID)))[:unix.IFNAMSIZ-1]
}
