package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	sysctlDir       = "/proc/sys/net/"
	bridgeNetfilter = "bridge/bridge-nf-call-iptables"
)

// A Network is the pod network of one node.
type Network struct {
	name      string
	podRange  netip.Prefix
	placement Placement

	mu        sync.Mutex
	addresses pool
	raised    int // the index of the bridge that this process has set up
	layout    layout
	// wanted are the staged routes, and written those in the table: nil until this process has written it.
	wanted, written map[Frontend]Route
	// unwritten are the frontends that may differ between the two. unswept are the UDP frontends whose rules have
	// changed since their flows were last checked.
	unwritten, unswept map[Frontend]bool

	wantedFilter, writtenFilter *Filter
	// These are the peers that may send through the tunnel.
	wantedPeers, writtenPeers []Peer
}

// New takes a name of up to 15 characters that no other node on the machine has.
func New(name string, podRange netip.Prefix) *Network {
	return &Network{
		name: name, podRange: podRange, addresses: pool{holders: map[netip.Addr]string{}},
		wanted: map[Frontend]Route{}, unwritten: map[Frontend]bool{}, unswept: map[Frontend]bool{}, wantedFilter: &Filter{},
	}
}

// Up claims a subnet by giving its first address to the bridge, and warns of what would hinder the pods' traffic.
func (n *Network) Up() (subnet netip.Prefix, warnings []string, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, subnet, warnings, err = n.ensureBridge(); err != nil {
		return subnet, nil, err
	}
	return subnet, append(warnings, firewallWarnings(n.name)...), nil
}

// subnet returns the one that the bridge has, or else one that is free.
func (n *Network) subnet() (netip.Prefix, []string, error) {
	claims, err := hostClaims()
	if err != nil {
		return netip.Prefix{}, nil, fmt.Errorf("list the host's routes: %w", err)
	}
	if n.placement.Subnet.IsValid() {
		return n.placedSubnet(claims)
	}
	for _, c := range claims {
		if c.link != n.name || c.prefix.IsSingleIP() {
			continue
		}
		if !n.podRange.Contains(c.prefix.Addr()) {
			return netip.Prefix{}, nil, fmt.Errorf("this node's pods have addresses in %s, outside the pod range %s: "+
				"run `pinnace down` before changing the range", c.prefix, n.podRange)
		}
		return c.prefix, nil, nil
	}
	return chooseSubnet(n.podRange, claims)
}

// hostClaims lists the host's addresses and then its routes.
func hostClaims() ([]claim, error) {
	links, err := consistently(netlink.LinkList)
	if err != nil {
		return nil, err
	}
	names := map[int]string{0: "no link"}
	for _, link := range links {
		names[link.Attrs().Index] = link.Attrs().Name
	}
	addresses, err := consistently(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, unix.AF_INET) })
	if err != nil {
		return nil, err
	}
	var claims []claim
	for _, address := range addresses {
		claims = append(claims, claim{toPrefix(address.IPNet), names[address.LinkIndex]})
	}
	routes, err := listRoutes()
	for _, route := range routes {
		if c := (claim{toPrefix(route.Dst), names[route.LinkIndex]}); !slices.Contains(claims, c) {
			claims = append(claims, c)
		}
	}
	return claims, err
}

func listRoutes() ([]netlink.Route, error) {
	return consistently(func() ([]netlink.Route, error) { return netlink.RouteList(nil, unix.AF_INET) })
}

// consistently repeats a listing that a concurrent change interrupted.
func consistently[T any](list func() ([]T, error)) (items []T, err error) {
	for range 20 {
		if items, err = list(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return items, err
}

func toPrefix(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(toAddr(network.IP), bits).Masked()
}

func linkAddress(address netip.Addr, subnet netip.Prefix) *netlink.Addr {
	return &netlink.Addr{IPNet: &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(subnet.Bits(), 32)}}
}

// hardwareAddress follows from the IP address, so that neighbours' caches stay true when that is reused.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x0a, 0x70}, address.AsSlice()...)
}

// ensureBridge makes the bridge if it is missing. The caller holds mu.
func (n *Network) ensureBridge() (bridge netlink.Link, subnet netip.Prefix, warnings []string, err error) {
	// Nodes take turns here, or two could choose one subnet. All that share a network namespace see this one file.
	turn, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return nil, subnet, nil, err
	}
	defer turn.Close()
	if err := unix.Flock(int(turn.Fd()), unix.LOCK_EX); err != nil {
		return nil, subnet, nil, fmt.Errorf("lock the network namespace: %w", err)
	}
	defer unix.Flock(int(turn.Fd()), unix.LOCK_UN) //nolint:errcheck // closing the file unlocks it too, unless a fork shares it
	if subnet, warnings, err = n.subnet(); err != nil {
		return nil, subnet, nil, err
	}
	if bridge, err = netlink.LinkByName(n.name); err != nil || bridge.Attrs().Index != n.raised {
		if bridge, err = n.raiseBridge(subnet); err != nil {
			return nil, subnet, nil, fmt.Errorf("set up the bridge %s, which needs the kernel module bridge: %w", n.name, err)
		}
		n.raised, n.layout.subnet, n.written = bridge.Attrs().Index, subnet, nil
	}
	return bridge, subnet, warnings, nil
}

// ensureForwarding waits for the first pod, as it changes the host. The caller holds mu.
func (n *Network) ensureForwarding() error {
	_ = turnOn(bridgeNetfilter) // Its module may be absent, which the table makes up for.
	if err := turnOn("ipv4/ip_forward"); err != nil {
		return fmt.Errorf("turn on forwarding: %w", err)
	}
	return n.writeRules()
}

func (n *Network) raiseBridge(subnet netip.Prefix) (netlink.Link, error) {
	gateway := subnet.Addr().Next()
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.HardwareAddr, attributes.MTU = n.name, hardwareAddress(gateway), n.podMTU()
	if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attributes}); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	bridge, err := netlink.LinkByName(n.name)
	if err != nil {
		return nil, err
	}
	if n.placement.Address.IsValid() { // The bridge may date from when the node was on its own.
		if err := netlink.LinkSetMTU(bridge, attributes.MTU); err != nil {
			return nil, err
		}
		bridge.Attrs().MTU = attributes.MTU
	}
	// A pod could otherwise offer itself to the host as an IPv6 router. The kernel may lack IPv6.
	_ = turnOn("ipv6/conf/" + n.name + "/disable_ipv6")
	return bridge, errors.Join(netlink.AddrReplace(bridge, linkAddress(gateway, subnet)), netlink.LinkSetUp(bridge))
}

// outboundMTU is that of the default route, so that pods send nothing that cannot leave the machine.
func outboundMTU() int {
	routes, _ := listRoutes()
	for _, route := range routes {
		if toPrefix(route.Dst).Bits() == 0 {
			if link, err := netlink.LinkByIndex(route.LinkIndex); err == nil {
				return min(link.Attrs().MTU, 1500)
			}
		}
	}
	return 1500
}

func turnOn(sysctl string) error {
	file := sysctlDir + sysctl
	if value, err := os.ReadFile(file); err != nil || strings.TrimSpace(string(value)) == "1" {
		return err
	}
	return os.WriteFile(file, []byte("1"), 0)
}

// Remove deletes the bridge, the links on it, the tunnel and the tables, as far as they exist.
func (n *Network) Remove() error {
	links, err := consistently(netlink.LinkList)
	if i := slices.IndexFunc(links, func(link netlink.Link) bool { return link.Attrs().Name == n.name }); i >= 0 {
		for _, link := range links {
			if link.Attrs().MasterIndex == links[i].Attrs().Index && link.Type() == "veth" {
				err = errors.Join(err, deleteLink(link.Attrs().Name))
			}
		}
		err = errors.Join(err, deleteLink(n.name))
	}
	return errors.Join(err, deleteLink(n.tunnelName()), deleteTable(n.name))
}

func deleteLink(name string) error {
	link, err := netlink.LinkByName(name)
	if err == nil {
		err = netlink.LinkDel(link)
	}
	if err == nil || errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return fmt.Errorf("delete the link %s: %w", name, err)
}
