package test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/store/etcd/etcdtest"
)

func TestFailover(t *testing.T) {
	if os.Getenv("PINNACE_TEST_FAILOVER") == "" {
		t.Skip("run by make test-failover")
	}
	runMachineScripts(t, "testdata/failover")
}

// etcdCommand is "etcd new", which starts three members on the operator's machine and sets $ETCD, "etcd kill N", or
// "etcd start N".
func etcdCommand(t *testing.T) func(*testscript.TestScript, bool, []string) {
	var members []*etcdtest.Member
	return func(ts *testscript.TestScript, _ bool, args []string) {
		if args[0] == "new" {
			members = etcdtest.Start(t, etcdtest.Options{Members: 3, Host: operatorAddress})
			ts.Setenv("ETCD", strings.Join(etcdtest.URLs(members), ","))
			return
		}
		i, err := strconv.Atoi(args[1])
		ts.Check(err)
		if args[0] == "kill" {
			members[i].Kill()
		} else {
			members[i].Start()
		}
	}
}

// at HOST reach ADDRESS restores a host's way to an address, which "! at HOST reach ADDRESS" takes away.
func reach(ts *testscript.TestScript, negated bool, args []string) {
	address, err := netlink.ParseIPNet(args[0] + "/32")
	ts.Check(err)
	change := netlink.RouteDel
	if negated {
		change = netlink.RouteAdd
	}
	ts.Check(change(&netlink.Route{Dst: address, Type: unix.RTN_BLACKHOLE}))
}
