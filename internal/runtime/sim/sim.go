// Package sim is a container runtime that starts nothing. Its containers are records that exit when a script says so.
package sim

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// Runtime is one simulated node's runtime.
type Runtime struct {
	clock  clock.PassiveClock
	exits  *queue.Queue[string] // by container ID
	subnet netip.Prefix

	mu         sync.Mutex
	changed    func(runtime.Sandbox, string)
	sandboxes  []*sandbox
	containers map[string]*container
	scripts    map[string]Script // by pod UID
	images     []runtime.Image
	lastIP     netip.Addr
}

var _ runtime.Runtime = (*Runtime)(nil)

type sandbox struct {
	runtime.Sandbox
	containers []*container
}

// New returns a runtime that gives pods addresses in subnet. Time passes on the clock of queues.
func New(queues *queue.Group, clock clock.PassiveClock, subnet netip.Prefix) *Runtime {
	r := &Runtime{
		clock: clock, subnet: subnet, lastIP: subnet.Addr().Next(), changed: func(runtime.Sandbox, string) {},
		containers: map[string]*container{}, scripts: map[string]Script{},
	}
	r.exits = queue.New(queues, "simulated exits", 1, r.exitIfDue)
	return r
}

func (r *Runtime) Name() string    { return "sim" }
func (r *Runtime) Version() string { return "1" }
func (r *Runtime) Close() error    { return nil }

func (r *Runtime) Watch(changed func(runtime.Sandbox, string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = changed
}

func newID() string {
	var id [32]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (r *Runtime) RunSandbox(_ context.Context, config runtime.SandboxConfig) (runtime.Sandbox, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &sandbox{Sandbox: runtime.Sandbox{SandboxMeta: config.SandboxMeta, ID: newID(), Ready: true, CreatedAt: r.clock.Now()}}
	if !config.HostNetwork {
		ip, err := r.freeIP()
		if err != nil {
			return runtime.Sandbox{}, err
		}
		s.IPs = []string{ip}
	}
	r.sandboxes = append(r.sandboxes, s)
	return s.Sandbox, nil
}

// freeIP goes round the subnet, so that an address is not given out again soon after it was freed.
func (r *Runtime) freeIP() (string, error) {
	for range 1 << (r.subnet.Addr().BitLen() - r.subnet.Bits()) {
		if r.lastIP = r.lastIP.Next(); !r.subnet.Contains(r.lastIP.Next()) {
			r.lastIP = r.subnet.Addr().Next().Next() // after the network's own address and the gateway's
		}
		ip := r.lastIP.String()
		if !slices.ContainsFunc(r.sandboxes, func(s *sandbox) bool { return slices.Contains(s.IPs, ip) }) {
			return ip, nil
		}
	}
	return "", fmt.Errorf("no IP addresses available in range %s", r.subnet)
}

// Restore puts back a pod that an earlier process simulated.
func (r *Runtime) Restore(meta runtime.SandboxMeta, ips []string, containers []runtime.Container) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &sandbox{Sandbox: runtime.Sandbox{SandboxMeta: meta, ID: newID(), Ready: true, IPs: ips}}
	r.sandboxes = append(r.sandboxes, s)
	for _, c := range containers {
		r.add(s, c)
		r.keepImage(c.Image)
	}
}

// sandbox needs the lock.
func (r *Runtime) sandbox(id string) (*sandbox, error) {
	for _, s := range r.sandboxes {
		if s.ID == id {
			return s, nil
		}
	}
	return nil, fmt.Errorf("sandbox %s: %w", id, runtime.ErrNotFound)
}

func (r *Runtime) UpdateSandbox(_ context.Context, id string, _ runtime.Resources) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.sandbox(id)
	return err
}

func (r *Runtime) StopSandbox(_ context.Context, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, err := r.sandbox(id); err == nil {
		s.Ready, s.IPs = false, nil
		for _, c := range s.containers {
			c.exit(r.clock.Now(), codeKilled)
		}
	}
	return nil
}

func (r *Runtime) RemoveSandbox(_ context.Context, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, err := r.sandbox(id); err == nil {
		for _, c := range s.containers {
			delete(r.containers, c.ID)
		}
		r.sandboxes = slices.DeleteFunc(r.sandboxes, func(other *sandbox) bool { return other == s })
	}
	return nil
}

func (r *Runtime) ListSandboxes(context.Context) ([]runtime.Sandbox, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var list []runtime.Sandbox
	for _, s := range r.sandboxes {
		list = append(list, s.Sandbox)
	}
	return list, nil
}
