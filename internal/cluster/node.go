package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/host"
	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cri"
)

const (
	// podAPIPort is the API's port on the bridge. It does not follow --listen, so that it stays the same for
	// the rules and pods that outlive the server.
	podAPIPort = 6443
	// maxStopGrace caps each pod's grace period when the whole node stops.
	maxStopGrace = 30 * time.Second
)

// nodes are the nodes that run in this process.
type nodes struct {
	agent *agent.Agent // nil if there are none

	hostName   string // empty if this machine is no node
	hostIP     netip.Addr
	hostClient client.Interface // shows the static pods
	// podAPI is where the kubernetes Service leads. bridge listens there, unless the main listener already does.
	podAPI   netip.AddrPort
	bridge   net.Listener
	tearDown bool

	placement network.Placement
}

func (c *Cluster) startNodes(ctx context.Context) error {
	if err := c.checkNodeSettings(); err != nil {
		return err
	}
	machines, err := simulated.Machines(c.config.SimNodes, c.config.SimShape, c.client, c.queues, c.config.Clock)
	if err != nil {
		return err
	}
	if c.config.Runtime != RuntimeNone {
		machine, err := c.openHost(ctx)
		switch {
		case err == nil:
			machines = append(machines, machine)
		case c.config.Runtime != RuntimeAuto || errors.Is(err, cri.ErrInUse):
			return fmt.Errorf("--runtime %s: %w", c.config.Runtime, err)
		default:
			c.note(fmt.Sprintf("pods are only simulated, and run no process: %v", err))
			if machines, err = simulated.Machines(max(c.config.SimNodes, 1), c.config.SimShape, c.client, c.queues, c.config.Clock); err != nil {
				return err
			}
		}
	}
	if c.nodes.hostName == "" && c.config.Settings.Customized() {
		c.note("the kubelet's flags and configuration are for a real node, and this cluster has none")
	}
	if len(machines) == 0 {
		return nil
	}
	return c.startAgent(ctx, agent.Config{
		Client: c.client, Queues: c.queues, Clock: c.config.Clock, Log: c.log, Release: c.release, Pages: c.componentPages("kubelet"), Machines: machines,
		Settings: c.config.Settings,
	})
}

// openHost makes this machine a node.
func (c *Cluster) openHost(ctx context.Context) (agent.Machine, error) {
	name := cmp.Or(c.config.Settings.NodeName, HostNodeName())
	if err := c.placeNode(ctx, name); err != nil {
		return nil, err
	}
	runtime, err := c.openRuntime(ctx)
	if err != nil {
		return nil, err
	}
	subnet := runtime.PodSubnet()
	gateway := subnet.Addr().Next()
	if err := c.listenForPods(gateway); err != nil {
		return nil, err
	}
	ip := cmp.Or(c.config.Settings.NodeIP, c.nodes.placement.Address, gateway)
	if c.nodes.hostClient, err = c.followStaticPods(ctx, name); err != nil {
		return nil, err
	}
	config := host.Config{
		Name: name, Dir: c.config.Dir.Node(), Runtime: runtime, Client: c.nodes.hostClient,
		IP: ip, PodCIDR: subnet, Minor: c.release.Minor(), Settings: c.config.Settings,
	}
	if err := c.startServices(ctx, runtime.Forwarder(), &config); err != nil {
		return nil, err
	}
	if err := c.routeToPeers(ctx, name, runtime); err != nil {
		return nil, err
	}
	machine, err := host.New(config)
	if err == nil {
		c.nodes.hostName, c.nodes.hostIP = name, ip
	}
	return machine, err
}

func (c *Cluster) listenForPods(gateway netip.Addr) (err error) {
	if c.link != nil {
		return nil // They go to the servers.
	}
	main := c.address()
	if main.Addr().IsUnspecified() && c.config.Rootless.Socket == nil {
		c.nodes.podAPI = netip.AddrPortFrom(gateway, main.Port())
		return nil
	}
	for _, port := range []uint16{podAPIPort, main.Port()} {
		address := netip.AddrPortFrom(gateway, port)
		var listener net.Listener
		if listener, err = net.Listen("tcp", address.String()); err == nil {
			c.nodes.podAPI, c.nodes.bridge = address, listener
			c.onClose(func() error {
				_ = listener.Close() // the server has closed it, if it ever ran
				return nil
			})
			return nil
		}
	}
	return fmt.Errorf("cannot serve the API to pods: %w; stop the program that listens there, or choose another port with --listen", err)
}

// HostNodeName is the host's name, as with the kubelet, if a node can have that name.
func HostNodeName() string {
	name, _ := os.Hostname()
	name = strings.ToLower(name)
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsValidLabelValue(name)) > 0 {
		return "pinnace"
	}
	return name
}

// StopPods gracefully stops the real containers. Only Close may follow, which then removes the node's links, rules,
// mounts and cgroups, and kills what had not stopped when ctx ended.
func (c *Cluster) StopPods(ctx context.Context) {
	if c.nodes.hostName == "" {
		return
	}
	c.nodes.tearDown = true
	ctx, cancel := context.WithTimeout(ctx, 2*maxStopGrace)
	defer cancel()
	if err := c.nodes.agent.Drain(ctx, c.nodes.hostName, maxStopGrace); err != nil {
		c.log.Warn("not waiting for pods any longer", "error", err)
	}
}

// handler returns the agent's routes if the node runs in this process, and otherwise nil.
func (n *nodes) handler(node string) http.Handler {
	if n.agent == nil {
		return nil
	}
	return n.agent.Handler(node)
}
