package cri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"

	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/oci"
)

// A node is the runtime of one data folder. It keeps the states of its pods in memory, and follows their changes.
type node struct {
	*Client
	config Config
	// name is that of the node's bridge, nftables table and cgroup, and the value of its label.
	name    string
	network *network.Network
	subnet  netip.Prefix
	setup   setup
	logs    *logWatch

	cgroupRoot cgroup.Group
	// tiersMu guards the groups above the pods' own. burstable has the CPU request of each pod in that tier.
	tiersMu   sync.Mutex
	tiersMade bool
	podsLimit runtime.Resources
	burstable map[*sandbox]int64

	// open ends with Close, which then waits for background.
	open       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	// mu also guards the states of all sandboxes and containers.
	mu         sync.Mutex
	sandboxes  map[string]*sandbox
	containers map[string]*container
	changed    func(runtime.Sandbox, string)
}

var _ runtime.Enforcer = (*node)(nil)

// Open adopts the node's pods in containerd. They need a CNI configuration that puts them on the node's bridge; if
// containerd has none, a warning says where to find one.
func Open(ctx context.Context, config Config) (oci.Runtime, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("a node on containerd needs root: run Pinnace with sudo")
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	before, err := ReadBinding(config.Dir)
	if err != nil {
		return nil, err
	}
	config.Endpoint = cmp.Or(config.Endpoint, before.Endpoint, DefaultEndpoint)
	n, err := newNode(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := n.start(ctx, before); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func newNode(ctx context.Context, config Config) (n *node, err error) {
	if config.Dir, err = footprint.RealPath(config.Dir); err != nil {
		return nil, err
	}
	n = &node{
		config: config, name: footprint.Name(config.Dir),
		burstable: map[*sandbox]int64{}, sandboxes: map[string]*sandbox{}, containers: map[string]*container{},
	}
	if n.cgroupRoot, err = cgroup.Root(); err != nil {
		return nil, err
	}
	if n.Client, err = Connect(ctx, config.Endpoint); err != nil {
		return nil, err
	}
	n.network = network.New(n.name, config.PodRange)
	n.network.Place(config.Placement)
	n.open, n.stop = context.WithCancel(context.Background())
	return n, nil
}

func (n *node) start(ctx context.Context, before Binding) (err error) {
	if before.Active && before.Endpoint != n.endpoint {
		return before.inUse()
	}
	if n.setup, err = n.readSetup(ctx); err != nil {
		return err
	}
	if before.Endpoint == "" { // The folder may have had the built-in runtime until now.
		if err := oci.Teardown(n.config.Dir); err != nil {
			return err
		}
	}
	if err := (Binding{Endpoint: n.endpoint, Active: true}).write(n.config.Dir); err != nil {
		return err
	}
	if err := n.raiseNetwork(); err != nil {
		return err
	}
	if n.setup.systemd {
		n.warn("containerd leaves cgroups to systemd, so each container is limited, but neither a pod as a whole nor all pods together.")
	}
	if n.logs, err = watchLogs(); err != nil {
		return err
	}
	if err := n.adopt(ctx); err != nil {
		return fmt.Errorf("take over the pods in containerd: %w", err)
	}
	n.background.Go(n.follow)
	n.background.Go(n.rotateLogs)
	return nil
}

func (n *node) warn(format string, args ...any) { n.config.Warn(fmt.Sprintf(format, args...)) }

func (n *node) Name() string    { return n.version.RuntimeName }
func (n *node) Version() string { return n.version.RuntimeVersion }

func (n *node) PodSubnet() netip.Prefix { return n.subnet }

func (n *node) Forwarder() network.Forwarder { return n.network }

func (n *node) Router() network.Router { return n.network }

func (n *node) Watch(changed func(runtime.Sandbox, string)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changed = changed
}

func (n *node) notify(s *sandbox, containerID string) {
	n.mu.Lock()
	changed, state := n.changed, s.state
	n.mu.Unlock()
	if changed != nil {
		changed(state, containerID)
	}
}

func (n *node) Close() error {
	n.Watch(nil)
	n.stop()
	if n.logs != nil {
		n.logs.close()
	}
	n.background.Wait()
	return n.Client.Close()
}
