package agent

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

const rangeTimeout = time.Minute

// ReserveRange returns the range that the cluster gives a node for its pods, which the node must know before it can
// start. For that it creates a Node with no status, if there is none.
func ReserveRange(ctx context.Context, c client.Interface, name string, settings *nodeconfig.Settings, annotations map[string]string) (netip.Prefix, error) {
	ctx, cancel := context.WithTimeout(ctx, rangeTimeout)
	defer cancel()
	nodes := client.Nodes.On(c.As(client.NodeIdentity(name)))
	if _, err := nodes.Get(ctx, "", name); apierrors.IsNotFound(err) && *settings.RegisterNode {
		node := newNodeObject(name, settings.NodeLabels, settings)
		annotate(node, annotations)
		if _, err := nodes.Create(ctx, node); err != nil {
			return netip.Prefix{}, fmt.Errorf("cannot register node %s: %w", name, err)
		}
	}
	given := make(chan netip.Prefix, 1)
	err := nodes.Subscribe(ctx, func(_, node *corev1.Node) {
		if node != nil && node.Name == name && membership.PodSubnet(node).IsValid() && len(given) == 0 {
			given <- membership.PodSubnet(node)
		}
	})
	if err != nil {
		return netip.Prefix{}, err
	}
	select {
	case subnet := <-given:
		return subnet, nil
	case <-ctx.Done():
		return netip.Prefix{}, fmt.Errorf("node %s has no range for its pods: see in `kubectl describe node %[1]s` whether --cluster-cidr is used up, "+
			"and whether a server runs the node-ipam-controller", name)
	}
}
