// Package deviceplugin runs the kubelet's device plugin API: plugins advertise devices as an extended resource, and
// say how a container gets those that it is given.
package deviceplugin

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/checkpoint"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	callTimeout = 30 * time.Second
	// absenceGrace is how long the devices of a plugin that is gone still count as capacity.
	absenceGrace = 5 * time.Minute
)

// Manager serves kubelet.sock, and is the plugins.Handler for device plugins that register through plugins_registry.
type Manager struct {
	dir      nodedir.Dir
	node     agent.Facilities
	life     context.Context
	expiries *queue.Queue[corev1.ResourceName]

	mu     sync.Mutex
	pools  map[corev1.ResourceName]*pool
	grants []grant
	waited bool // a pod waits for devices
}

// pool is the devices of one resource.
type pool struct {
	turn    chan struct{} // held while devices are chosen and granted
	plugin  *endpoint     // nil while it is gone
	healthy map[string]bool
	expired bool
}

func newPool() *pool { return &pool{turn: make(chan struct{}, 1)} }

// saved is what outlives the process. Without Resources, their amounts in the Node would pass for a user's.
type saved struct {
	Resources []corev1.ResourceName `json:"resources"`
	Grants    []grant               `json:"grants"`
}

func (m *Manager) file() string { return m.dir.Join("granted-devices.json") }

// Open reads what an earlier process has granted.
func Open(dir nodedir.Dir) (*Manager, error) {
	m := &Manager{dir: dir, pools: map[corev1.ResourceName]*pool{}}
	loaded, err := checkpoint.Load[saved](m.file(), "then delete the pods that have devices")
	for _, name := range loaded.Resources {
		m.pools[name] = newPool()
	}
	m.grants = loaded.Grants
	return m, err
}

// save needs the lock. It stores these grants, and makes them the current ones if it can.
func (m *Manager) save(grants []grant) error {
	state := saved{Grants: grants}
	for _, name := range slices.Sorted(maps.Keys(m.pools)) {
		if !m.pools[name].expired {
			state.Resources = append(state.Resources, name)
		}
	}
	if err := checkpoint.Save(m.file(), state); err != nil {
		return err
	}
	m.grants = grants
	return nil
}

// Start lets plugins register until ctx ends.
func (m *Manager) Start(ctx context.Context, node agent.Facilities) error {
	m.node, m.life, m.expiries = node, ctx, queue.New(node.Queues, "node device plugins", 1, m.expire)
	for name := range m.pools {
		m.expiries.AddAfter(name, absenceGrace)
	}
	return m.serve(ctx)
}

func (m *Manager) expire(_ context.Context, name corev1.ResourceName) error {
	defer m.node.Redescribe()
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.pools[name]
	if p.plugin != nil {
		return nil
	}
	p.healthy, p.expired = nil, true
	return m.save(m.grants)
}

// Describe adds the plugins' resources. Only healthy devices are allocatable.
func (m *Manager) Describe(capacity, allocatable corev1.ResourceList) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, p := range m.pools {
		capacity[name] = *resource.NewQuantity(int64(len(p.healthy)), resource.DecimalSI)
		allocatable[name] = *resource.NewQuantity(int64(len(p.usable())), resource.DecimalSI)
	}
}

// usable needs the lock. It lists the healthy devices in order.
func (p *pool) usable() (ids []string) {
	for id, healthy := range p.healthy {
		if healthy {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// changed is called, without the lock, when devices may have become free.
func (m *Manager) changed() {
	m.mu.Lock()
	waited := m.waited
	m.waited = false
	m.mu.Unlock()
	if waited {
		m.node.RetryPods()
	}
}
