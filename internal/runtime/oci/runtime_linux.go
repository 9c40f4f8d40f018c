package oci

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"

	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

// The runtime's files, in the data folder:
//
//	runtime/cgroups.json             where the node has made cgroups
//	runtime/sandboxes/ID/            sandbox.json, the monitor's socket, and what the pod's containers share
//	  containers/ID/                 container.json and the monitor's status
//	    bundle/                      the spec, the root and runc's state, until the container exits
const (
	stateDir      = "runtime"
	sandboxesDir  = "sandboxes"
	containersDir = "containers"
)

// A node is the runtime of one data folder.
type node struct {
	config Config
	// name is that of the node's bridge, nftables table and cgroup.
	name    string
	runc    string
	images  *image.Store
	network *network.Network
	subnet  netip.Prefix
	// background counts the goroutines that Close waits for.
	background sync.WaitGroup

	unenforced    runtime.Unenforced
	podUsersError func() error

	// homeMu also guards the limits of the node's own cgroups. It is taken before mu.
	homeMu    sync.Mutex
	home      *cgroup.Group
	podsLimit runtime.Resources

	// mu also guards the records and statuses of all sandboxes and containers.
	mu         sync.Mutex
	sandboxes  map[string]*sandbox
	containers map[string]*container
	changed    func(runtime.Sandbox, string)
	closed     bool
}

// Open adopts the pods that run in the folder. Where containers cannot run, its error gives causes and cures.
// Until the first pod starts, it makes nothing outside the folder but the bridge and, if rootless, its cgroup.
func Open(config Config) (Runtime, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	n, err := newNode(config)
	if err != nil {
		return nil, err
	}
	if n.runc, err = preflight(n.config.Dir); err != nil {
		return nil, err
	}
	// This folder tells Teardown that there is work to do.
	if err := os.MkdirAll(n.path(sandboxesDir), 0o700); err != nil {
		return nil, err
	}
	if n.podUsersError = sync.OnceValue(n.checkPodUsers); userns.Nested() {
		n.findDelegation()
	}
	n.network.Place(config.Placement)
	var warnings []string
	if n.subnet, warnings, err = n.network.Up(); err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		n.config.Warn(warning)
	}
	if err := n.adopt(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func newNode(config Config) (_ *node, err error) {
	if config.Dir, err = footprint.RealPath(config.Dir); err != nil {
		return nil, err
	}
	if !config.PodRange.IsValid() {
		config.PodRange = netip.MustParsePrefix("10.244.0.0/16")
	}
	if config.Warn == nil {
		config.Warn = func(string) {}
	}
	name := footprint.Name(config.Dir)
	images := image.NewStore(config.Dir)
	images.Registries = config.Registries
	return &node{
		config: config, name: name, images: images, network: network.New(name, config.PodRange),
		sandboxes: map[string]*sandbox{}, containers: map[string]*container{},
	}, nil
}

func (n *node) path(elements ...string) string {
	return filepath.Join(append([]string{n.config.Dir, stateDir}, elements...)...)
}

func (n *node) warn(format string, args ...any) { n.config.Warn(fmt.Sprintf(format, args...)) }

func newID() string {
	id := make([]byte, 32)
	_, _ = rand.Read(id) // It cannot fail.
	return hex.EncodeToString(id)
}

func (n *node) Name() string    { return "pinnace" }
func (n *node) Version() string { return n.config.Version }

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
	changed, state := n.changed, s.record.Sandbox
	n.mu.Unlock()
	if changed != nil {
		changed(state, containerID)
	}
}

func (n *node) Close() error {
	n.mu.Lock()
	n.closed, n.changed = true, nil
	for _, s := range n.sandboxes {
		if s.watch != nil {
			s.watch.Close()
		}
	}
	n.mu.Unlock()
	n.background.Wait()
	return nil
}

func (n *node) ImageStatus(_ context.Context, name string) (runtime.Image, error) {
	found, err := n.images.Get(name)
	return found.Image, err
}

func (n *node) PullImage(ctx context.Context, name string, options runtime.PullOptions) (runtime.Image, error) {
	pulled, err := n.images.Pull(ctx, name, options)
	return pulled.Image, err
}

func (n *node) ListImages(context.Context) ([]runtime.Image, error) {
	stored, err := n.images.List()
	images := make([]runtime.Image, len(stored))
	for i := range stored {
		images[i] = stored[i].Image
	}
	return images, err
}

func (n *node) RemoveImage(_ context.Context, name string) error { return n.images.Remove(name) }
