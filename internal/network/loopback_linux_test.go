package network

import (
	"errors"
	"net"
	"os"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func TestAFrontendOnLoopbackIsForTheHostAlone(t *testing.T) {
	runtimetest.Isolate(t, func(t *testing.T) {
		n, _ := newServingNetwork(t, "node")
		host := onHost(t)
		_, backend := addPod(t, n, "web")
		neighbour, _ := addPod(t, n, "neighbour")
		private := within(t, host, func() (net.Listener, error) { return net.Listen("tcp4", "127.0.0.1:81") })
		defer private.Close()
		go func() {
			for conn, err := private.Accept(); err == nil; conn, err = private.Accept() {
				conn.Close()
			}
		}()
		commit(t, n, RouteTo(tcp("127.0.0.1:8080"), backend), RouteTo(tcp("10.96.0.9:80"), tcp("127.0.0.1:81").AddrPort))
		expect(t, host, "127.0.0.1:8080", "web 10.244.0.1")
		expect(t, host, "127.0.0.2:8080", "refused")
		expect(t, host, "10.244.0.1:8080", "refused")

		// This pod has no loopback of its own, and sends those addresses to the host.
		within(t, neighbour, func() (bool, error) {
			own, err := netlink.LinkByName("lo")
			if err != nil {
				return false, err
			}
			address, _ := netlink.ParseAddr("127.0.0.1/8")
			return true, errors.Join(netlink.AddrDel(own, address), os.WriteFile(sysctlDir+"ipv4/conf/all/route_localnet", []byte("1"), 0))
		})
		for _, address := range []string{"127.0.0.1:81", "127.0.0.1:8080", "10.96.0.9:80"} {
			expect(t, neighbour, address, "ignored")
		}

		n.Stage(nil, []Frontend{tcp("127.0.0.1:8080")})
		must(t, n.Commit())
		expect(t, host, "127.0.0.1:8080", "refused")
		if setting := within(t, host, func() ([]byte, error) { return os.ReadFile(sysctlDir + "ipv4/conf/node/route_localnet") }); string(setting) != "0\n" {
			t.Errorf("route_localnet is left at %q", setting)
		}
	})
}
