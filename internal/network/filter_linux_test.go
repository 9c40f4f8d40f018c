package network

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

type permits = map[netip.Addr][]Permit

func enforce(t *testing.T, n *Network, filter Filter) {
	t.Helper()
	must(t, n.StageFilter(filter))
	commit(t, n)
}

func just(address netip.Addr) Range { return Range{address, address} }

// arrives reports whether a packet that is sent to the address comes out of the listener.
func arrives(t *testing.T, sender, listener net.PacketConn, to net.Addr, packet []byte, expected bool) bool {
	t.Helper()
	_, err := sender.WriteTo(packet, to)
	must(t, err)
	must(t, listener.SetReadDeadline(time.Now().Add(map[bool]time.Duration{true: 30 * time.Second, false: 200 * time.Millisecond}[expected])))
	if _, _, err = listener.ReadFrom(make([]byte, 100)); !errors.Is(err, os.ErrDeadlineExceeded) {
		must(t, err)
	}
	return err == nil
}

func listenIn(t *testing.T, pid int, network, address string) net.PacketConn {
	conn := within(t, pid, func() (net.PacketConn, error) { return net.ListenPacket(network, address) })
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestIngressIsJudgedByTheTrueClientAndBackend(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		far := addUplink(t, "192.0.2.1/24", "192.0.2.2/24")
		n, _ := newServingNetwork(t, "node")
		a, server := addPod(t, n, "a")
		b, friend := addPod(t, n, "b")
		c, _ := addPod(t, n, "c")
		nodePort := RouteTo(tcp("0.0.0.0:30000"), server)
		nodePort.Masquerade = true
		commit(t, n, RouteTo(tcp("10.96.0.5:8080"), server), nodePort)

		var filter Filter
		crowd := []Range{just(friend.Addr()), RangeOf(netip.MustParsePrefix("255.0.0.0/8"))}
		for i := range 5000 { // more than one message holds
			crowd = append(crowd, just(offset(netip.MustParseAddr("10.1.0.0"), 2*i)))
		}
		filter.Ingress = permits{server.Addr(): {{Group: filter.AddGroup(crowd), Protocol: "TCP", FirstPort: 79, LastPort: 80}}}
		enforce(t, n, filter)
		expect(t, b, "10.96.0.5:8080", "a 10.244.0.3")
		expect(t, b, "10.244.0.2:79", "refused")
		expect(t, b, "10.244.0.2:78", "ignored")
		expect(t, b, "10.244.0.2:81", "ignored")
		expect(t, c, "10.244.0.2:80", "ignored")
		expect(t, c, "10.244.0.1:30000", "ignored")
		expect(t, far, "192.0.2.1:30000", "ignored")
		expect(t, onHost(t), "10.244.0.2:80", "a 10.244.0.1")
		expect(t, a, "10.96.0.5:8080", "a 10.244.0.1")
		expect(t, a, "10.244.0.4:80", "c 10.244.0.2")

		must(t, deleteTable("node")) // As a reload of the firewall does.
		commit(t, n)
		expect(t, c, "10.244.0.2:80", "ignored")

		filter = Filter{}
		filter.Ingress = permits{server.Addr(): {{Group: filter.AddGroup([]Range{RangeOf(netip.MustParsePrefix("192.0.2.2/31"))})}}}
		enforce(t, n, filter)
		expect(t, far, "192.0.2.1:30000", "a 10.244.0.1")
		expect(t, b, "10.96.0.5:8080", "ignored")
		if listing, err := exec.Command("nft", "list", "ruleset").CombinedOutput(); !errors.Is(err, exec.ErrNotFound) && !strings.Contains(string(listing), "192.0.2.2/31") {
			t.Errorf("nft cannot list the filter: %v\n%s", err, listing)
		}

		enforce(t, n, Filter{})
		expect(t, c, "10.244.0.2:80", "a 10.244.0.4")
		if sets, err := new(nftables.Conn).GetSets(table("node")); err != nil || len(sets) != 4 || hasTable(ipv6Table("node")) {
			t.Errorf("the filter has left something behind: %d sets, %v", len(sets), err)
		}
	})
}

func TestEgressCoversTheHostAndTheOutside(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		addUplink(t, "192.0.2.1/24", "192.0.2.2/24")
		n, _ := newServingNetwork(t, "node")
		a, client := addPod(t, n, "a")
		b, _ := addPod(t, n, "b")
		filter := Filter{NameServer: netip.MustParseAddr("10.96.0.10"), Egress: permits{client.Addr(): nil}}
		commit(t, n, RouteTo(tcp("10.96.0.10:53"), netip.MustParseAddrPort("10.244.0.1:5353")))
		closed := []string{"10.96.0.10:53", "10.244.0.1:53", "192.0.2.2:53", "10.244.0.3:53"}
		enforce(t, n, filter)
		for _, address := range closed {
			expect(t, a, address, "ignored")
		}
		expect(t, b, "10.244.0.2:80", "a 10.244.0.3")
		expect(t, onHost(t), "10.244.0.2:80", "a 10.244.0.1")

		filter.Egress = permits{client.Addr(): {{Protocol: "TCP", FirstPort: 53, LastPort: 53}}}
		enforce(t, n, filter)
		for _, address := range closed {
			expect(t, a, address, "refused") // Nothing listens there.
		}
		expect(t, a, "10.244.0.1:5353", "ignored")
	})
}

func TestProtocolsAreApartAndFlowsEndWithTheirPermit(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		a, server := addPod(t, n, "a")
		b, _ := addPod(t, n, "b")
		udpIn, udpOut := listenIn(t, a, "udp4", ":90"), listenIn(t, b, "udp4", ":90")
		// Raw sockets need no SCTP in the kernel. Its header begins with the two ports.
		sctpIn, sctpOut := listenIn(t, a, "ip4:132", "0.0.0.0"), listenIn(t, b, "ip4:132", "0.0.0.0")
		header := append(binary.BigEndian.AppendUint32(nil, 90<<16|90), make([]byte, 12)...)
		for _, protocol := range []string{"UDP", "SCTP", "TCP"} {
			enforce(t, n, Filter{Ingress: permits{server.Addr(): {{Protocol: protocol, FirstPort: 90, LastPort: 90}}}})
			if want := protocol == "UDP"; arrives(t, udpOut, udpIn, &net.UDPAddr{IP: server.Addr().AsSlice(), Port: 90}, header, want) != want {
				t.Errorf("UDP is misjudged by a permit for %s", protocol)
			}
			if protocol == "UDP" && !arrives(t, udpIn, udpOut, &net.UDPAddr{IP: net.IPv4(10, 244, 0, 3), Port: 90}, header, true) {
				t.Error("the reply was lost")
			}
			if want := protocol == "SCTP"; arrives(t, sctpOut, sctpIn, &net.IPAddr{IP: server.Addr().AsSlice()}, header, want) != want {
				t.Errorf("SCTP is misjudged by a permit for %s", protocol)
			}
		}
	})
}

func TestBroadcastAndIPv6DoNotGoRoundTheFilter(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		a, server := addPod(t, n, "a")
		b, _ := addPod(t, n, "b")
		targets := []net.IP{net.IPv4(10, 244, 0, 255), net.IPv4bcast, net.IPv4allsys}
		for i, pid := range []int{a, b} {
			if address := (&net.IPNet{IP: append(net.ParseIP("fd00::")[:15], byte(i+1)), Mask: net.CIDRMask(64, 128)}); hasIPv6() {
				within(t, pid, func() (netlink.Link, error) {
					link, err := netlink.LinkByName(podLinkName)
					return link, errors.Join(err, netlink.AddrAdd(link, &netlink.Addr{IPNet: address, Flags: unix.IFA_F_NODAD}))
				})
				targets = append(targets[:3], net.ParseIP("fd00::1"))
			}
		}
		for _, open := range []bool{true, false} {
			for _, target := range targets {
				family := map[bool]string{true: "udp4", false: "udp6"}[target.To4() != nil]
				in := listenIn(t, a, family, ":0")
				to := &net.UDPAddr{IP: target, Port: in.LocalAddr().(*net.UDPAddr).Port}
				if arrives(t, listenIn(t, b, family, ":0"), in, to, []byte("hi"), open) != open {
					t.Errorf("%s: the pod should be open: %v", target, open)
				}
			}
			enforce(t, n, Filter{Ingress: permits{server.Addr(): nil}})
		}
		if must(t, n.Remove()); hasTable(ipv6Table("node")) {
			t.Error("the table for IPv6 has stayed")
		}
	})
}

func TestADeletedTableIsReported(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		commit(t, n)
		deleted := make(chan struct{}, 1)
		must(t, n.WatchTables(t.Context(), func() { deleted <- struct{}{} }))
		must(t, deleteTable("node"))
		select {
		case <-deleted:
		case <-time.After(time.Minute):
			t.Error("no report")
		}
	})
}
