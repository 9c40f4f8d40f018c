package test

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestMachines runs the scripts in testdata/machines. Each has a network of hosts, on which the script's own namespace
// is the operator's machine, 192.168.50.1. $KUBECONFIG is that of the host named server.
func TestMachines(t *testing.T) { runMachineScripts(t, "testdata/machines") }

func runMachineScripts(t *testing.T, dir string) {
	scripts, err := filepath.Glob(dir + "/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			runtimetest.Isolate(t, func(t *testing.T) {
				params, hosts := nodeParams(t, script, nil), newLAN(t)
				maps.Copy(params.Cmds, map[string]func(*testscript.TestScript, bool, []string){
					"host": hosts.add, "on": hosts.run, "at": hosts.within(params.Cmds), "plug": hosts.plug, "readdress": readdress,
					"etcd": etcdCommand(t), "reach": reach, "tunnel-admits-only": hosts.tunnelAdmitsOnly,
					"power-off": powerOff, "reissue": reissue, "issued-by-cluster": issuedByCluster,
				})
				testscript.Run(t, params)
			})
		})
	}
}

const (
	operatorAddress = "192.168.50.1"
	hostLink        = "eth0"
	// lanMTU is not the usual one, so that a pod's has to be derived from it.
	lanMTU = 1400
)

// A lan is a switch with hosts, each of which is a network namespace with a name and the folder $WORK/NAME.
type lan struct {
	t      *testing.T
	bridge netlink.Link
	hosts  map[string]netns.NsHandle
}

func newLAN(t *testing.T) *lan {
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "lan", MTU: lanMTU, TxQLen: -1, HardwareAddr: []byte{2, 0, 0, 0, 0, 1}}}
	check(t, netlink.LinkAdd(bridge))
	check(t, raise("lan", operatorAddress))
	return &lan{t: t, bridge: bridge, hosts: map[string]netns.NsHandle{}}
}

func raise(name, ip string) error {
	link, linkErr := netlink.LinkByName(name)
	address, addressErr := netlink.ParseAddr(ip + "/24")
	if err := errors.Join(linkErr, addressErr); err != nil {
		return err
	}
	return errors.Join(netlink.AddrAdd(link, address), netlink.LinkSetUp(link))
}

// onThread gives work a thread that ends with it, and so may change its namespaces.
func onThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- work()
	}()
	return <-done
}

func (l *lan) enter(name string, work func() error) error {
	return onThread(func() error {
		namespace, exists := l.hosts[name]
		if !exists {
			return fmt.Errorf("no host %s", name)
		}
		if err := errors.Join(netns.Set(namespace), unix.Unshare(unix.CLONE_NEWUTS)); err != nil {
			return err
		}
		if err := unix.Sethostname([]byte(name)); err != nil {
			return err
		}
		return work()
	})
}

// host NAME ADDRESS adds a host, or replaces its network by an empty one.
func (l *lan) add(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	_, known := l.hosts[name]
	if known {
		ts.Check(netlink.LinkDel(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name}}))
	}
	ts.Check(onThread(func() (err error) {
		l.hosts[name], err = netns.New()
		return err
	}))
	cable := netlink.NewVeth(netlink.LinkAttrs{Name: name, MTU: lanMTU, TxQLen: -1, Flags: unix.IFF_UP, MasterIndex: l.bridge.Attrs().Index})
	cable.PeerName, cable.PeerNamespace = hostLink, netlink.NsFd(l.hosts[name])
	cable.PeerHardwareAddr = append([]byte{2, 0}, net.ParseIP(args[1]).To4()...)
	ts.Check(netlink.LinkAdd(cable))
	ts.Check(l.enter(name, func() error {
		return errors.Join(netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}), raise(hostLink, args[1]))
	}))
	if known {
		return
	}
	ts.Setenv("KUBECONFIG", ts.MkAbs("server/kubeconfig"))
	env := &testscript.Env{WorkDir: ts.Getenv("WORK"), Vars: []string{"PINNACE_DIR=" + ts.MkAbs(name)}}
	ts.Defer(func() { ts.Check(l.enter(name, func() error { finishScript(l.t, env); return nil })) })
}

func useFolderOf(ts *testscript.TestScript, host string) (restore func()) {
	before := ts.Getenv("PINNACE_DIR")
	ts.Setenv("PINNACE_DIR", ts.MkAbs(host))
	return func() { ts.Setenv("PINNACE_DIR", before) }
}

// on HOST COMMAND ARGUMENT... is exec on a host. COMMAND may be a whole line.
func (l *lan) run(ts *testscript.TestScript, negated bool, args []string) {
	defer useFolderOf(ts, args[0])()
	words := append(strings.Fields(args[1]), args[2:]...)
	if err := l.enter(args[0], func() error { return ts.Exec(words[0], words[1:]...) }); (err != nil) != negated {
		ts.Fatalf("the command ended with the error %v", err)
	}
}

// at HOST COMMAND ARGUMENT... runs one of the script's own commands with a host's network and folder.
func (l *lan) within(commands map[string]func(*testscript.TestScript, bool, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		defer useFolderOf(ts, args[0])()
		runtime.LockOSThread()
		home, err := netns.Get()
		ts.Check(err)
		defer func() {
			ts.Check(errors.Join(netns.Set(home), home.Close()))
			runtime.UnlockOSThread()
		}()
		ts.Check(netns.Set(l.hosts[args[0]]))
		commands[args[1]](ts, negated, args[2:])
	}
}

// plug HOST connects a host to the switch. "! plug" makes its packets vanish, of which it gets no notice.
func (l *lan) plug(ts *testscript.TestScript, negated bool, args []string) {
	cable, err := netlink.LinkByName(args[0])
	ts.Check(err)
	if negated {
		ts.Check(netlink.LinkSetNoMaster(cable))
	} else {
		ts.Check(netlink.LinkSetMaster(cable, l.bridge))
	}
}

// at HOST readdress OLD NEW changes a host's address.
func readdress(ts *testscript.TestScript, _ bool, args []string) {
	link, err := netlink.LinkByName(hostLink)
	ts.Check(err)
	old, err := netlink.ParseAddr(args[0] + "/24")
	ts.Check(err)
	ts.Check(errors.Join(netlink.AddrDel(link, old), raise(hostLink, args[1])))
}

// at HOST power-off kills Pinnace, its pods' monitors and their containers.
func powerOff(ts *testscript.TestScript, _ bool, _ []string) {
	signalServer(ts, false, []string{"KILL"})
	node, err := footprint.RealPath(datadir.Dir(ts.Getenv("PINNACE_DIR")).Node())
	ts.Check(err)
	for _, pid := range monitor.Find(filepath.Join(node, "runtime", "sandboxes")) {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	processes, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	for _, file := range processes {
		if groups, _ := os.ReadFile(file); strings.Contains(string(groups), footprint.Name(node)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			_ = unix.Kill(pid, unix.SIGKILL) // It may have gone with its monitor.
		}
	}
}
