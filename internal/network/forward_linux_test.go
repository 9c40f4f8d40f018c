package network

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

var serviceRange = netip.MustParsePrefix("10.96.0.0/16")

func tcp(address string) Frontend { return Frontend{"TCP", netip.MustParseAddrPort(address)} }

func newServingNetwork(t *testing.T, name string) (n *Network, warnings []string) {
	n = New(name, podRange)
	_, _, err := n.Up()
	must(t, err)
	warnings, err = n.ClaimServiceRange(serviceRange)
	must(t, err)
	return n, warnings
}

// onHost starts a process on the host's network. The test's own will not do, as within may move its main thread.
func onHost(t *testing.T) (pid int) {
	process := exec.CommandContext(t.Context(), "sleep", "1000")
	must(t, process.Start())
	return process.Process.Pid
}

func commit(t *testing.T, n *Network, routes ...Route) {
	t.Helper()
	n.Stage(routes, nil)
	must(t, n.Commit())
}

// addPod answers "NAME CLIENT-IP" on port 80 of TCP and of UDP.
func addPod(t *testing.T, n *Network, name string) (pid int, backend netip.AddrPort) {
	pid = newHost(t)
	address, err := n.Attach(name, pid)
	must(t, err)
	introduction := func(client net.Addr) []byte {
		return fmt.Append(nil, name, " ", netip.MustParseAddrPort(client.String()).Addr())
	}
	streams := within(t, pid, func() (net.Listener, error) { return net.Listen("tcp4", ":80") })
	datagrams := within(t, pid, func() (net.PacketConn, error) { return net.ListenPacket("udp4", ":80") })
	t.Cleanup(func() { must(t, errors.Join(streams.Close(), datagrams.Close())) })
	go func() {
		for conn, err := streams.Accept(); err == nil; conn, err = streams.Accept() {
			_, _ = conn.Write(introduction(conn.RemoteAddr()))
			conn.Close()
		}
	}()
	go func() {
		for {
			_, client, err := datagrams.ReadFrom(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = datagrams.WriteTo(introduction(client), client)
		}
	}()
	return pid, netip.AddrPortFrom(address, 80)
}

// call returns the answer that a process gets, or "refused", or "ignored" once patience runs out.
func call(t *testing.T, pid int, address string, patience time.Duration) string {
	t.Helper()
	return within(t, pid, func() (string, error) {
		conn, err := net.DialTimeout("tcp4", address, patience)
		var failure net.Error
		switch {
		case errors.Is(err, syscall.ECONNREFUSED):
			return "refused", nil
		case errors.As(err, &failure) && failure.Timeout():
			return "ignored", nil
		case err != nil:
			return "", err
		}
		defer conn.Close()
		answer, err := io.ReadAll(conn)
		return string(answer), err
	})
}

func expect(t *testing.T, pid int, address, want string) {
	t.Helper()
	patience := 30 * time.Second
	if want == "ignored" {
		patience = 200 * time.Millisecond
	}
	if got := call(t, pid, address, patience); got != want {
		t.Errorf("%s: got %q, want %q", address, got, want)
	}
}

func TestClusterIPs(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		a, backend := addPod(t, n, "a")
		b, _ := addPod(t, n, "b")
		commit(t, n, RouteTo(tcp("10.96.0.5:8080"), backend), Route{Frontend: tcp("10.96.0.6:80")})
		expect(t, onHost(t), "10.96.0.5:8080", "a 10.244.0.1")
		expect(t, a, "10.96.0.5:8080", "a 10.244.0.1")
		if _, err := os.Stat(sysctlDir + bridgeNetfilter); err == nil {
			expect(t, b, "10.96.0.5:8080", "a 10.244.0.3")
		}
		n.Stage(nil, []Frontend{tcp("10.96.0.5:8080")})
		commit(t, n)
		for _, pid := range []int{onHost(t), b} {
			expect(t, pid, "10.96.0.5:8080", "refused")
			expect(t, pid, "10.96.0.6:80", "refused")
		}
		must(t, deleteTable("node")) // As a reload of the firewall does.
		commit(t, n, RouteTo(tcp("10.96.0.6:80"), backend))
		expect(t, onHost(t), "10.96.0.6:80", "a 10.244.0.1")
	})
}

func TestClientsFromOutside(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		far := addUplink(t, "192.0.2.1/24", "192.0.2.2/24")
		n, _ := newServingNetwork(t, "node")
		_, backend := addPod(t, n, "a")
		only := func(clients string) []Choice {
			return []Choice{{netip.MustParsePrefix(clients), []netip.AddrPort{backend}}}
		}
		squatter, err := net.Listen("tcp4", ":30002")
		must(t, err)
		defer squatter.Close()
		commit(t, n,
			Route{Frontend: tcp("0.0.0.0:30000"), Choices: only("0.0.0.0/0"), Masquerade: true},
			RouteTo(tcp("0.0.0.0:30001"), backend),
			Route{Frontend: tcp("0.0.0.0:30002")},
			Route{Frontend: tcp("192.0.2.1:80"), Choices: only("192.0.2.2/32"), Masquerade: true},
			Route{Frontend: tcp("192.0.2.1:81"), Choices: only("192.0.2.3/32")},
		)
		for address, want := range map[string]string{
			"192.0.2.1:30000": "a 10.244.0.1", "192.0.2.1:30001": "a 192.0.2.2", "192.0.2.1:30002": "refused",
			"192.0.2.1:80": "a 10.244.0.1", "192.0.2.1:81": "ignored",
		} {
			expect(t, far, address, want)
		}
		expect(t, onHost(t), "192.0.2.1:30000", "a 10.244.0.1")
		expect(t, onHost(t), "192.0.2.2:30000", "refused")
		expect(t, onHost(t), "127.0.0.1:30000", "refused")
	})
}

func TestAffinityOutlastsNewBackends(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		_, a := addPod(t, n, "a")
		_, b := addPod(t, n, "b")
		for _, step := range []struct {
			affinity time.Duration
			backends []netip.AddrPort
			want     string
		}{
			{0, []netip.AddrPort{a, b}, "map[a:true b:true]"},
			{time.Hour, []netip.AddrPort{b}, "map[b:true]"},
			{time.Hour, []netip.AddrPort{a, b}, "map[b:true]"},
			{time.Hour, []netip.AddrPort{a}, "map[a:true]"},
			{0, []netip.AddrPort{a, b}, "map[a:true b:true]"},
		} {
			commit(t, n, Route{Frontend: tcp("10.96.0.5:80"), Affinity: step.affinity, Choices: []Choice{{Backends: step.backends}}})
			host, seen := onHost(t), map[string]bool{}
			for range 50 {
				seen[call(t, host, "10.96.0.5:80", time.Minute)[:1]] = true
			}
			if fmt.Sprint(seen) != step.want {
				t.Errorf("%v: reached %v", step, seen)
			}
		}
	})
}

func TestUDPFlowsLeaveARemovedBackend(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		pid, a := addPod(t, n, "a")
		_, b := addPod(t, n, "b")
		for dialed, frontend := range map[string]string{"10.96.0.5:53": "10.96.0.5:53", "10.244.0.1:30000": "0.0.0.0:30000"} {
			conn := within(t, pid, func() (net.Conn, error) { return net.Dial("udp4", dialed) })
			must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			for name, backend := range map[string]netip.AddrPort{"a": a, "b": b} {
				commit(t, n, RouteTo(Frontend{"UDP", netip.MustParseAddrPort(frontend)}, backend))
				answer := make([]byte, 1)
				_, err := conn.Write(answer)
				must(t, err)
				if _, err = conn.Read(answer); err != nil || string(answer) != name {
					t.Errorf("%s: got %q, %v, want %s", dialed, answer, err, name)
				}
			}
			conn.Close()
		}
	})
}

func TestAChangeLeavesOtherRulesAlone(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		_, backend := addPod(t, n, "a")
		var routes []Route
		for i := range 1000 { // more than a socket's usual buffers hold
			routes = append(routes, RouteTo(tcp(fmt.Sprint("10.96.0.5:", i+1)), backend))
		}
		commit(t, n, routes...)
		handles := func(route Route) (found []uint64) {
			rules, err := new(nftables.Conn).GetRules(table("node"), &nftables.Chain{Name: route.chainName()})
			must(t, err)
			for _, rule := range rules {
				found = append(found, rule.Handle)
			}
			return found
		}
		changed, kept := handles(routes[0]), handles(routes[1])
		routes[0].Masquerade = true
		commit(t, n, routes...)
		if reflect.DeepEqual(changed, handles(routes[0])) || !reflect.DeepEqual(kept, handles(routes[1])) {
			t.Errorf("rules %v and %v became %v and %v", changed, kept, handles(routes[0]), handles(routes[1]))
		}
		expect(t, onHost(t), "10.96.0.5:1000", "a 10.244.0.1")
	})
}

func TestTwoClustersWithOneServiceRange(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		one, none := newServingNetwork(t, "one")
		two, warnings := newServingNetwork(t, "two")
		if len(none) > 0 || len(warnings) != 1 || !strings.Contains(warnings[0], "10.96.0.0/16 is already routed to one") {
			t.Errorf("warnings: %q and %q", none, warnings)
		}
		a, backendA := addPod(t, one, "a")
		b, backendB := addPod(t, two, "b")
		commit(t, one, RouteTo(tcp("10.96.0.5:80"), backendA))
		commit(t, two, RouteTo(tcp("10.96.0.5:80"), backendB))
		expect(t, a, "10.96.0.5:80", "a 10.244.0.1")
		expect(t, b, "10.96.0.5:80", "b 10.244.1.1")
		expect(t, onHost(t), "10.96.0.5:80", "a 10.244.0.1")
	})
}

// A rule that nft cannot decode would keep the host's owner from listing any rules at all.
func TestNftCanListTheTable(t *testing.T) {
	if _, err := exec.LookPath("nft"); err != nil {
		t.Skip("this test needs nft on PATH")
	}
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		choices := []Choice{{podRange, []netip.AddrPort{netip.MustParseAddrPort("10.244.0.2:80"), netip.MustParseAddrPort("10.244.0.3:80")}}}
		commit(t, n,
			Route{Frontend: tcp("0.0.0.0:30000"), Choices: choices, Masquerade: true, Affinity: time.Hour},
			Route{Frontend: tcp("192.0.2.1:80"), Choices: choices, Masquerade: true},
			Route{Frontend: tcp("192.0.2.1:81")},
		)
		listing, err := exec.Command("nft", "list", "ruleset").CombinedOutput()
		if t.Logf("%s", listing); err != nil || !strings.Contains(string(listing), "dnat to 10.244.0.3:80") {
			t.Errorf("the listing lacks the backend: %v", err)
		}
	})
}
