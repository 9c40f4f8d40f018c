package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

var podRange = netip.MustParsePrefix("10.244.0.0/16")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHost starts a process in a network namespace of its own.
func newHost(t *testing.T) (pid int) {
	process := exec.CommandContext(t.Context(), "sleep", "1000")
	process.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	must(t, process.Start())
	return process.Process.Pid
}

// within calls do in the network namespace of a process, on a thread that then ends.
func within[T any](t *testing.T, pid int, do func() (T, error)) (result T) {
	t.Helper()
	namespace, err := netns.GetFromPid(pid)
	must(t, err)
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := netns.Set(namespace)
		if err == nil {
			result, err = do()
		}
		done <- err
	}()
	must(t, <-done)
	return result
}

func raise(name, address string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return nil, err
	}
	parsed, err := netlink.ParseAddr(address)
	return link, errors.Join(err, netlink.AddrAdd(link, parsed), netlink.LinkSetUp(link))
}

// addUplink links the host to another that has no route to any pod.
func addUplink(t *testing.T, near, far string) (pid int) {
	pid = newHost(t)
	pair := netlink.NewVeth(netlink.NewLinkAttrs())
	pair.Name, pair.PeerName, pair.PeerNamespace = "uplink", "downlink", netlink.NsPid(pid)
	must(t, netlink.LinkAdd(pair))
	_, err := raise("uplink", near)
	must(t, err)
	within(t, pid, func() (netlink.Link, error) { return raise("downlink", far) })
	return pid
}

func TestOutboundTrafficIsMasqueraded(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		outside := addUplink(t, "192.0.2.1/24", "192.0.2.2/24")
		listener := within(t, outside, func() (net.Listener, error) { return net.Listen("tcp4", ":80") })
		defer listener.Close()
		n := New("node", podRange)
		for i := range 2 {
			pod := newHost(t)
			_, err := n.Attach(fmt.Sprint(i), pod)
			must(t, err)
			within(t, pod, func() (net.Conn, error) { return net.DialTimeout("tcp", "192.0.2.2:80", time.Minute) }).Close()
			conn, err := listener.Accept()
			must(t, err)
			conn.Close()
			if from := conn.RemoteAddr().String(); !strings.HasPrefix(from, "192.0.2.1:") {
				t.Errorf("the connection came from %s", from)
			}
			must(t, deleteTable("node")) // As a reload of the firewall does; the next pod brings it back.
		}
	})
}

func TestRangesOfTheHostAreAvoidedOrReported(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		addUplink(t, "10.244.0.1/20", "10.244.0.2/20")
		if address, err := New("node", podRange).Attach("pod", newHost(t)); err != nil || address.String() != "10.244.16.2" {
			t.Errorf("got %s, %v", address, err)
		}
		for _, test := range []struct{ name, podRange, want string }{
			{"other", "10.244.0.0/20", "collides with 10.244.0.0/20 on uplink"},
			{"other", "10.244.16.0/24", "collides with 10.244.16.0/24 on node"},
			{"node", "10.1.0.0/16", "run `pinnace down` before changing the range"},
		} {
			if _, _, err := New(test.name, netip.MustParsePrefix(test.podRange)).Up(); !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("%s: got %v, want %s", test.podRange, err, test.want)
			}
		}
	})
}

func TestFirewallsThatDropForwardingAreReported(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		conn := new(nftables.Conn)
		forward := func(family nftables.TableFamily, table, name string, policy nftables.ChainPolicy) *nftables.Chain {
			return conn.AddChain(&nftables.Chain{
				Table: conn.AddTable(&nftables.Table{Family: family, Name: table}), Name: name, Policy: &policy,
				Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter,
			})
		}
		rule := func(chain *nftables.Chain, exprs ...expr.Any) {
			conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: exprs})
		}
		check := func(want ...string) {
			t.Helper()
			must(t, conn.Flush())
			_, got, err := New("node", podRange).Up()
			if must(t, err); !slices.EqualFunc(got, want, strings.Contains) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		own := forward(nftables.TableFamilyINet, "mine", "forward", nftables.ChainPolicyAccept)
		forward(nftables.TableFamilyIPv6, "filter", "FORWARD", nftables.ChainPolicyDrop)
		check()
		docker := forward(nftables.TableFamilyIPv4, "filter", "FORWARD", nftables.ChainPolicyDrop)
		check("iptables -I FORWARD -i node -j ACCEPT")
		rule(docker, &expr.Meta{Key: expr.MetaKeyIIFNAME, Register: 1}, &expr.Cmp{Register: 1, Data: []byte("node\x00")}, &expr.Verdict{Kind: expr.VerdictAccept})
		check()
		rule(own, &expr.Verdict{Kind: expr.VerdictDrop})
		check("nft insert rule inet mine forward iifname node accept")
	})
}
