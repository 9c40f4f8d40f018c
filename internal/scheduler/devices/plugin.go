// Package devices is the scheduler's DynamicResources plugin. It allocates the devices that a pod's claims ask for.
package devices

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

const cachedSelectors = 256

var (
	cannotAllocate     = scheduling.RejectUnresolvable("cannot allocate all claims")
	allocatedElsewhere = scheduling.RejectUnresolvable("resourceclaim not available on the node")
)

// Plugin must be the same for all profiles, so that none gives away what another has promised.
type Plugin struct {
	client   client.Interface
	release  *release.Release
	ledger   *ledger
	programs func() *cel.Cache
}

// New returns the plugin. It calls announce, from any goroutine, when devices become free though no object changes.
func New(c client.Interface, r *release.Release, announce func(scheduling.Change)) *Plugin {
	return &Plugin{
		client: c, release: r,
		programs: sync.OnceValue(func() *cel.Cache { return cel.NewCache(cachedSelectors, cel.Features{}) }),
		ledger: &ledger{
			claims: client.ResourceClaims.On(c), lapsed: func(claim *v1beta1.ResourceClaim) { announce(scheduling.Change{Old: claim}) },
			byPod: map[types.UID][]*promise{}, byClaim: map[types.UID]*promise{}, byPool: map[string]sets.Set[*promise]{},
		},
	}
}

func (p *Plugin) concerns(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 && p.release.Enabled("DynamicResourceAllocation")
}

// Ready holds a pod back until its claims exist.
func (p *Plugin) Ready(ctx context.Context, pod *scheduling.Pod) bool {
	_, err := p.readClaims(ctx, pod.Pod)
	return err == nil
}

// Filter passes the nodes on which all claims can be met.
func (p *Plugin) Filter(ctx context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	n, err := p.needsOf(ctx, pod.Pod)
	if n == nil {
		return nil, err
	}
	return func(node *scheduling.Node) *scheduling.Rejection {
		_, rejection := n.planFor(ctx, node.Node)
		return rejection
	}, nil
}

// Reserve promises the devices to the pod.
func (p *Plugin) Reserve(ctx context.Context, pod *scheduling.Pod, node *scheduling.Node) error {
	n, err := p.needsOf(ctx, pod.Pod)
	if n == nil {
		return err
	}
	claims, rejection := n.planFor(ctx, node.Node)
	if rejection != nil {
		return rejection
	}
	p.ledger.promise(pod.UID, claims)
	return nil
}

// Release leaves the devices to the stored claims.
func (p *Plugin) Release(ctx context.Context, pod *scheduling.Pod, _ bool) {
	p.ledger.forget(ctx, pod.UID)
}

// Hint passes over the claims of other pods, unless they have freed a device that is still free.
func (p *Plugin) Hint(ctx context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	if old, claim, ok := scheduling.Changed[*v1beta1.ResourceClaim](change); ok {
		own := func(c *v1beta1.ResourceClaim) bool {
			return c != nil && c.Namespace == pod.Namespace && slices.Contains(podclaims.Names(pod.Pod), c.Name)
		}
		return own(old) || own(claim) || old != nil && (claim == nil || !sameDevices(old, claim)) && p.anyIsFree(ctx, old)
	}
	if old, node, ok := scheduling.Changed[*corev1.Node](change); ok {
		return node != nil && (old == nil || !maps.Equal(old.Labels, node.Labels))
	}
	_, _, slice := scheduling.Changed[*v1beta1.ResourceSlice](change)
	_, _, class := scheduling.Changed[*v1beta1.DeviceClass](change)
	return slice || class
}

func (p *Plugin) anyIsFree(ctx context.Context, formerHolder *v1beta1.ResourceClaim) bool {
	taken, err := p.ledger.taken(ctx, poolsOf(formerHolder))
	return err != nil || slices.ContainsFunc(podclaims.Exclusive(formerHolder.Status.Allocation),
		func(device v1beta1.DeviceRequestAllocationResult) bool { return !taken.Has(idOf(device)) })
}
