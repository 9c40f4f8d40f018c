// Package overlay keeps a node's routes to the pods of other machines in step with the cluster's Nodes.
package overlay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// Config describes the node.
type Config struct {
	Node string
	Own  network.Peer
	// PodRange holds the subnets of all machines.
	PodRange netip.Prefix
	Router   network.Router
	// AddressesChanged is told when the host's have. It must not wait.
	AddressesChanged func()
	Client           client.Interface
	Queues           *queue.Group
	Clock            clock.PassiveClock
	Log              *slog.Logger
}

type overlay struct {
	Config
	events  *events.Recorder
	trouble string // as last reported
}

// Start sets the routes before it returns, and follows changes until ctx ends.
func Start(ctx context.Context, config Config) error {
	config.Client = config.Client.As(client.NodeIdentity(config.Node))
	o := &overlay{Config: config}
	o.events = events.NewRecorder(o.Client, o.Queues, o.Clock, corev1.EventSource{Component: "pod-network", Host: o.Node})
	_ = o.sync(ctx, struct{}{}) // The queue meets the same obstacle, and tries again.
	syncs := queue.New(o.Queues, "routes to other machines", 1, o.sync)
	defer syncs.Add(struct{}{})
	return errors.Join(
		o.Router.WatchAddresses(ctx, func() {
			syncs.Add(struct{}{})
			o.AddressesChanged()
		}),
		client.Nodes.On(o.Client).Subscribe(ctx, func(old, current *corev1.Node) {
			if peerOf(old) != peerOf(current) {
				syncs.Add(struct{}{})
			}
		}),
	)
}

// peerOf is zero for a node that is no machine of the cluster.
func peerOf(node *corev1.Node) network.Peer {
	if address := membership.Address(node); address.IsValid() {
		return network.Peer{Address: address, Subnet: membership.PodSubnet(node)}
	}
	return network.Peer{}
}

func (o *overlay) sync(ctx context.Context, _ struct{}) error {
	nodes, err := client.Nodes.On(o.Client).List(ctx, "")
	if err != nil {
		return err
	}
	peers, conflicts := o.peers(nodes)
	err = o.Router.SetPeers(peers)
	trouble := errors.Join(conflicts, err)
	if trouble == nil {
		o.trouble = ""
	} else if trouble.Error() != o.trouble {
		o.trouble = trouble.Error()
		o.Log.Warn("cannot reach the pods of every machine", "error", trouble)
		subject := corev1.ObjectReference{Kind: client.Nodes.Kind, Name: o.Node, UID: types.UID(o.Node)}
		o.events.Warning(subject, "FailedRouting", "Cannot reach the pods of every machine: %v", trouble)
	}
	return err
}

// peers goes by age, so that a new node cannot draw another's traffic by registering with its range.
func (c Config) peers(nodes []*corev1.Node) (peers []network.Peer, conflicts error) {
	slices.SortStableFunc(nodes, func(a, b *corev1.Node) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, node := range nodes {
		peer := peerOf(node)
		overlaps := func(other network.Peer) bool { return other.Subnet.Overlaps(peer.Subnet) }
		switch {
		case node.Name == c.Node || !peer.Subnet.IsValid() || peer.Address == c.Own.Address:
		case !c.PodRange.Contains(peer.Subnet.Addr()) || overlaps(c.Own) || slices.ContainsFunc(peers, overlaps):
			conflicts = errors.Join(conflicts, fmt.Errorf("the range %s of node %s is another's, or outside %s; remove that node and join it again", peer.Subnet, node.Name, c.PodRange))
		default:
			peers = append(peers, peer)
		}
	}
	return peers, conflicts
}
