// Package csi has a node's CSI drivers stage, publish and expand the volumes of its pods, and undo that.
//
// Drivers may hang, so no pod's worker calls one: it says what it wants, and is woken when that is so. Calls about
// one volume are made one at a time.
package csi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/csivolume"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	// A call that hangs holds a worker, and must not hold up other volumes.
	workers = 1 << 20

	firstRetry = 500 * time.Millisecond
	lastRetry  = 2 * time.Minute
)

// Config is a manager's whole world.
type Config struct {
	Node   string
	Dir    nodedir.Dir
	Client client.Interface // acts as the node
	Queues *queue.Group
	Events *events.Recorder
	// Wake tells a pod that a volume of its was published or released. It must not wait.
	Wake func(pod types.UID)
}

// Manager is the CSI side of one node. It is the handler for plugins of type CSIPlugin.
type Manager struct {
	Config
	due     *queue.Queue[csivolume.ID]
	reports *queue.Queue[struct{}]

	reporting sync.Mutex // held while the Node or the CSINode is written

	mu      sync.Mutex
	drivers map[string]*driver
	volumes map[csivolume.ID]*shared
}

// shared is a volume that pods of this node use.
type shared struct {
	uses   map[string]*use // by folder
	staged bool            // belongs to the volume's sync
}

// use is one pod's use of a volume.
type use struct {
	record // fixed but for Published, which belongs to the volume's sync

	// The manager's lock guards these.
	request  *volume.DriverRequest // nil after a restart, until the pod asks again
	ready    bool
	released bool
	attaches bool // the volume is one for the Node's volumesInUse
	asked    bool // since the last publication
	hurried  bool // something has happened that makes the next try worth while

	// The rest belongs to the volume's sync.
	recorded    bool // the driver may have been called
	failures    int
	retryAt     time.Time
	republishAt time.Time
	tokens      volume.Tokens
}

// Start takes over the volumes that an earlier process has set up. The manager works until ctx ends.
func Start(ctx context.Context, config Config) (*Manager, error) {
	m := &Manager{Config: config, drivers: map[string]*driver{}, volumes: map[csivolume.ID]*shared{}}
	m.due = queue.New(config.Queues.RealTime(), "CSI volumes", workers, m.sync)
	m.reports = queue.New(config.Queues.RealTime(), "CSI node", 1, func(ctx context.Context, _ struct{}) error { return m.report(ctx) })
	records, err := readRecords(config.Dir)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		// A reboot takes the mounts and leaves the records.
		m.add(&use{record: r, recorded: true, attaches: r.Attached, ready: r.Published && volume.Mounted(r.target(config.Dir))})
	}
	return m, client.Nodes.On(m.Client).Subscribe(ctx, func(old, current *corev1.Node) {
		if current == nil || current.Name != m.Node {
			return
		}
		m.reports.Add(struct{}{})
		if old == nil || !slices.Equal(old.Status.VolumesAttached, current.Status.VolumesAttached) {
			m.hurry(func(u *use) bool { return u.attaches && !u.ready })
		}
	})
}

// add needs the lock.
func (m *Manager) add(u *use) {
	if m.volumes[u.ID] == nil {
		m.volumes[u.ID] = &shared{uses: map[string]*use{}}
	}
	m.volumes[u.ID].uses[u.folder(m.Dir)] = u
}

// Publish returns the volume's path on the node, or volume.ErrPending.
func (m *Manager) Publish(request volume.DriverRequest) (string, error) {
	wanted := recordOf(request)
	m.mu.Lock()
	defer m.mu.Unlock()
	var found *use
	for u := range m.uses {
		if u.Pod.UID == wanted.Pod.UID && u.Name == wanted.Name {
			found = u
		}
	}
	if found == nil {
		found = &use{record: wanted}
		m.add(found)
	} else if found.ID != wanted.ID {
		return "", fmt.Errorf("an inline volume and a PersistentVolume are both named %q; rename the inline one", wanted.Name)
	}
	if old := found.request; old != nil && old.Claim != nil && !old.Claim.Spec.Resources.Requests.Storage().Equal(*request.Claim.Spec.Resources.Requests.Storage()) {
		found.hurried = true
	}
	found.request, found.asked = &request, true
	m.due.Add(found.ID)
	if !found.ready {
		return "", volume.ErrPending
	}
	return found.target(m.Dir), nil
}

// Release begins to undo a pod's volumes, and reports whether none is left. A pod that has only been stopped with
// its node keeps them, as over a reboot.
func (m *Manager) Release(pod types.UID) (done bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	done = true
	for u := range m.uses {
		if u.Pod.UID == pod {
			done, u.hurried, u.released = false, u.hurried || !u.released, true
			m.due.Add(u.ID)
		}
	}
	return done
}

// uses needs the lock.
func (m *Manager) uses(yield func(*use) bool) {
	for _, v := range m.volumes {
		for _, u := range v.uses {
			if !yield(u) {
				return
			}
		}
	}
}

// hurry ends the back-off of some uses.
func (m *Manager) hurry(selected func(*use) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for u := range m.uses {
		if selected(u) {
			u.hurried = true
			m.due.Add(u.ID)
		}
	}
}

// sync does the releases first, since a driver may refuse a second pod.
func (m *Manager) sync(ctx context.Context, id csivolume.ID) error {
	var leaving, staying []*attempt
	m.mu.Lock()
	if v := m.volumes[id]; v != nil {
		for u := range maps.Values(v.uses) {
			a := &attempt{manager: m, use: u, shared: v, driver: m.drivers[id.Driver], wish: u.request, wasReady: u.ready, askedAgain: u.asked}
			switch {
			case !u.hurried && time.Now().Before(u.retryAt):
				m.due.AddAt(id, u.retryAt)
				continue
			case u.released:
				leaving = append(leaving, a)
			case u.request != nil:
				staying = append(staying, a)
			}
			u.hurried, u.asked = false, false
		}
	}
	m.mu.Unlock()
	for _, a := range leaving {
		a.conclude(ctx, a.tearDown(ctx))
	}
	for _, a := range staying {
		a.conclude(ctx, a.setUp(ctx))
	}
	return nil
}
