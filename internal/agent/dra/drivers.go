// Package dra is the node's part in dynamic resource allocation: it has drivers prepare the claims of its pods.
package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	drav1 "k8s.io/kubelet/pkg/apis/dra/v1"
	drav1beta1 "k8s.io/kubelet/pkg/apis/dra/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/checkpoint"
	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	// CallTimeout is how long the kubelet waits for a driver.
	CallTimeout = 45 * time.Second
	// sliceGrace is how long the slices of a driver wait for it to come back.
	sliceGrace = 30 * time.Second
	// Until this version they go as soon as the driver does.
	lastMinorWithoutSliceGrace = 32
)

// Manager is the plugins.Handler for DRA drivers.
type Manager struct {
	nodeName, file string
	timeout        time.Duration
	node           agent.Facilities
	absent         *queue.Queue[string] // drivers whose slices may have to go

	mu      sync.Mutex
	drivers map[string]drav1.DRAPluginClient
	claims  map[types.UID]*record
	busy    map[types.UID]chan struct{} // claims about which a driver is being asked
	waited  bool                        // a pod waits for devices to be unprepared
}

// Open reads which claims an earlier process has prepared. Each call to a driver may take as long as timeout.
func Open(dir nodedir.Dir, nodeName string, timeout time.Duration) (m *Manager, err error) {
	m = &Manager{
		nodeName: nodeName, file: dir.Join("prepared-claims.json"), timeout: timeout,
		drivers: map[string]drav1.DRAPluginClient{}, busy: map[types.UID]chan struct{}{},
	}
	if m.claims, err = checkpoint.Load[map[types.UID]*record](m.file, "then delete the pods that have claims"); m.claims == nil {
		m.claims = map[types.UID]*record{}
	}
	return m, err
}

// Start comes before all other calls. The drivers of the node's slices get some time to register again.
func (m *Manager) Start(ctx context.Context, node agent.Facilities) error {
	m.node, m.absent = node, queue.New(node.Queues, "node resource slices", 1, m.removeSlices)
	published, err := client.ResourceSlices.On(node.Client).Lookup(ctx, client.ResourceSlicesByNode, m.nodeName)
	for _, slice := range published {
		m.absent.AddAfter(slice.Spec.Driver, sliceGrace)
	}
	return err
}

// Register takes the newest version of the service that the driver offers.
func (m *Manager) Register(_ context.Context, plugin *plugins.Plugin) error {
	var driver drav1.DRAPluginClient
	switch {
	case slices.Contains(plugin.Versions, drav1.DRAPluginService):
		driver = drav1.NewDRAPluginClient(plugin.Conn)
	case slices.Contains(plugin.Versions, drav1beta1.DRAPluginService):
		driver = drav1beta1.V1Beta1ClientWrapper{DRAPluginClient: drav1beta1.NewDRAPluginClient(plugin.Conn)}
	default:
		return fmt.Errorf("the driver offers %q, and this node needs %s or %s: use a newer driver", plugin.Versions, drav1.DRAPluginService, drav1beta1.DRAPluginService)
	}
	m.mu.Lock()
	m.drivers[plugin.Name] = driver
	m.mu.Unlock()
	m.node.RetryPods()
	return nil
}

// Deregister has the driver's slices removed, so that no more pods come for its devices.
func (m *Manager) Deregister(_ context.Context, name string) {
	m.mu.Lock()
	delete(m.drivers, name)
	m.mu.Unlock()
	if m.node.Release.Minor() <= lastMinorWithoutSliceGrace {
		m.absent.Add(name)
	} else {
		m.absent.AddAfter(name, sliceGrace)
	}
}

func (m *Manager) driver(name string) (drav1.DRAPluginClient, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if driver := m.drivers[name]; driver != nil {
		return driver, nil
	}
	return nil, fmt.Errorf("failed to get gRPC client for driver %s: plugin name %[1]s not found in the list of registered DRA plugins", name)
}

func (m *Manager) removeSlices(ctx context.Context, driver string) error {
	stored := client.ResourceSlices.On(m.node.Client)
	published, err := stored.Lookup(ctx, client.ResourceSlicesByNode, m.nodeName)
	for _, slice := range published {
		if _, absent := m.driver(driver); absent == nil || slice.Spec.Driver != driver {
			continue
		}
		if failure := stored.Delete(ctx, "", slice.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
