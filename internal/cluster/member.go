package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/join"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// A Member is a running node of a cluster whose servers are on other machines. It has the parts of a Cluster that make
// a node, and none of those that make a server.
type Member struct {
	settings       string // the cluster's, as adopted
	parts          *Cluster
	removed, moved chan struct{}
}

// StartMember returns once the node is ready. Of the config it uses what concerns a node, and learns the rest from the
// cluster. The context bounds only the start.
func StartMember(ctx context.Context, config Config, link *join.Link) (*Member, error) {
	config = config.withDefaults()
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{config: config, log: config.Log, cancel: cancel, queues: queue.NewGroup(life, config.Clock, config.Log), link: link}
	m := &Member{parts: c, removed: make(chan struct{}, 1), moved: make(chan struct{}, 1)}
	return m, c.run(ctx, life, m.connect, m.adoptSettings, c.readRegistries, c.startNodes, m.followRemoval, m.followSettings, m.followAddress, m.readAhead, c.feedWatchdog)
}

func (m *Member) connect(ctx context.Context) (err error) {
	c := m.parts
	c.onClose(func() error { c.link.Close(); return nil })
	c.client, err = c.link.Connect(ctx, c.queues)
	return err
}

func (m *Member) adoptSettings(ctx context.Context) error {
	c := m.parts
	published, err := client.ConfigMaps.On(c.client).Get(ctx, metav1.NamespacePublic, membership.SettingsName)
	if err != nil {
		return fmt.Errorf("cannot read the cluster's settings: %w", err)
	}
	var shared membership.Settings
	m.settings = published.Data[membership.SettingsKey]
	if err := json.Unmarshal([]byte(m.settings), &shared); err != nil {
		return fmt.Errorf("cannot read the cluster's settings: %w; run the servers' version of Pinnace here", err)
	}
	own := *c.config.Settings
	if own.NodeName = c.link.Node(); !own.Stated("clusterDomain") {
		own.ClusterDomain = shared.ClusterDomain
	}
	c.config.Settings, c.config.Release, c.config.PodNetwork = &own, shared.Release, shared.PodNetwork
	c.config.ClusterCIDR, c.config.ServiceCIDRs = shared.ClusterCIDR, shared.ServiceCIDRs
	if c.settings, err = c.config.settings(); err != nil {
		return fmt.Errorf("cannot follow the cluster's settings: %w; run the servers' version of Pinnace here", err)
	}
	c.release = c.settings.Release
	return nil
}

func (m *Member) followRemoval(ctx context.Context) error {
	return client.Nodes.On(m.parts.client).Subscribe(ctx, func(old, current *corev1.Node) {
		if current == nil && old.Name == m.parts.nodes.hostName {
			signal(m.removed)
		}
	})
}

// followAddress lets a machine that has merely lost its address go on, as a new start would have to wait for a server.
func (m *Member) followAddress(ctx context.Context) error {
	if c := m.parts; !c.config.Settings.NodeIP.IsValid() {
		c.link.FollowRoute(ctx, func() {
			if !isOwnAddress(c.nodes.hostIP) {
				signal(m.moved)
			}
		})
	}
	return nil
}

// followSettings asks for a new start when the cluster's settings change, as in an upgrade.
func (m *Member) followSettings(ctx context.Context) error {
	return client.ConfigMaps.On(m.parts.client).Subscribe(ctx, func(_, current *corev1.ConfigMap) {
		if current != nil && current.Namespace == metav1.NamespacePublic && current.Name == membership.SettingsName && current.Data[membership.SettingsKey] != m.settings {
			signal(m.moved)
		}
	})
}

// readAhead starts the mirrors that may first be needed when no server is there to fill them.
func (m *Member) readAhead(ctx context.Context) (failure error) {
	for _, r := range []client.Resource{client.RuntimeClasses.Resource, client.CSIDrivers.Resource} {
		_, err := m.parts.client.List(ctx, r, "")
		failure = errors.Join(failure, err)
	}
	return failure
}

// Removed receives once the Node has been deleted.
func (m *Member) Removed() <-chan struct{} { return m.removed }

// Moved receives once the machine reaches a server from a new address, or the cluster's settings change. The
// next start takes the new ones.
func (m *Member) Moved() <-chan struct{} { return m.moved }

// Describe says where the node and its pods are.
func (m *Member) Describe() string {
	n := &m.parts.nodes
	return fmt.Sprintf("%s at %s, with pods in %s", n.hostName, n.hostIP, n.placement.Subnet)
}

// Notes are those of Cluster.
func (m *Member) Notes() []string { return m.parts.Notes() }

// StopPods is that of Cluster.
func (m *Member) StopPods(ctx context.Context) { m.parts.StopPods(ctx) }

// Close is that of Cluster.
func (m *Member) Close() error { return m.parts.Close() }

// signal never waits. The channel has room for one.
func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
