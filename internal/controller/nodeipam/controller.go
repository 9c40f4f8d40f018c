// Package nodeipam gives each node a range of pod addresses.
package nodeipam

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the node IPAM controller.
var Definition = controller.Definition{Name: "node-ipam-controller", Aliases: []string{"nodeipam"}, ServiceAccount: "node-controller", Start: start}

type reconciler struct {
	nodes  client.Typed[*corev1.Node]
	events *events.Recorder

	mu     sync.Mutex
	ranges *allocator
}

func start(ctx context.Context, env controller.Env) error {
	ranges, err := newAllocator(env.Options.ClusterCIDRs)
	if err != nil {
		return err
	}
	r := &reconciler{nodes: client.Nodes.On(env.Client), events: env.Recorder("cidrAllocator"), ranges: ranges}
	loop := controller.NewLoop(env, client.Nodes, r.sync)
	// Every range that is in use must be known before the first is handed out.
	err = r.nodes.Subscribe(ctx, func(old, current *corev1.Node) {
		r.mu.Lock()
		if current == nil {
			r.ranges.release(old.Name) // only now: a node that is being deleted may still run pods
		} else if !needsRange(current) {
			r.ranges.occupy(current.Name, current.Spec.PodCIDRs)
		}
		r.mu.Unlock()
		if current == nil {
			loop.AddWhere(ctx, "", needsRange)
		}
	})
	if err != nil {
		return err
	}
	return loop.StartWhere(ctx, needsRange)
}

func needsRange(node *corev1.Node) bool { return len(node.Spec.PodCIDRs) == 0 }

func (r *reconciler) sync(ctx context.Context, node *corev1.Node) (time.Time, error) {
	if !needsRange(node) || node.DeletionTimestamp != nil {
		return time.Time{}, nil
	}
	r.mu.Lock()
	cidrs, ok := r.ranges.allocate(node.Name)
	r.mu.Unlock()
	if !ok {
		r.events.Normal(events.About(client.Nodes.Resource, node), "CIDRNotAvailable", "Node %s status is now: CIDRNotAvailable", node.Name)
		return time.Time{}, nil
	}
	updated := *node
	updated.Spec.PodCIDR, updated.Spec.PodCIDRs = cidrs[0], cidrs
	_, err := r.nodes.Update(ctx, &updated)
	if apierrors.IsNotFound(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, err := r.nodes.Get(ctx, "", node.Name); apierrors.IsNotFound(err) {
			r.ranges.release(node.Name)
		}
	}
	return time.Time{}, err
}
