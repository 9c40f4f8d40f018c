// Package nodelifecycle notices nodes that fall silent, and turns the conditions of nodes into taints.
package nodelifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	workers            = 32
	defaultGracePeriod = 50 * time.Second
)

// Definition is the node lifecycle controller.
var Definition = controller.Definition{
	Name: "node-lifecycle-controller", Aliases: []string{"nodelifecycle"}, ServiceAccount: "node-controller", Start: start,
}

type reconciler struct {
	env    controller.Env
	nodes  client.Typed[*corev1.Node]
	events *events.Recorder
	queue  *queue.Queue[string]
	grace  time.Duration

	mu     sync.Mutex
	health map[string]*health
	zones  zones
}

// health is what the controller remembers of a node.
type health struct {
	// heard is when a heartbeat was last seen, by this machine's clock: the node's own may be off.
	heard     time.Time
	readiness corev1.ConditionStatus
	// podsMarked is set once the pods have been marked for the present silence.
	podsMarked bool
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{
		env: env, nodes: client.Nodes.On(env.Client), events: env.Recorder("node-controller"),
		grace: cmp.Or(env.Options.NodeMonitorGracePeriod, defaultGracePeriod), health: map[string]*health{}, zones: zones{},
	}
	r.queue = queue.New(env.Queues.RealTime(), "node lifecycle", workers, r.sync)
	return errors.Join(r.nodes.Subscribe(ctx, r.nodeChanged), client.Leases.On(env.Client).Subscribe(ctx, r.leaseChanged))
}

func (r *reconciler) leaseChanged(old, lease *coordinationv1.Lease) {
	if lease == nil || lease.Namespace != corev1.NamespaceNodeLease || old != nil && old.Spec.RenewTime.Equal(lease.Spec.RenewTime) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := r.health[lease.Name]; h != nil {
		h.heard = time.Now()
	}
}

func (r *reconciler) nodeChanged(old, node *corev1.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.zones.update(old, node) {
		for name, h := range r.health {
			if h.readiness != corev1.ConditionTrue {
				r.queue.Add(name)
			}
		}
	}
	if node == nil {
		delete(r.health, old.Name)
		r.events.Normal(subject(old), "RemovingNode", "Node %[1]s event: Removing Node %[1]s from Controller", old.Name)
		return
	}
	if old == nil {
		r.health[node.Name] = &health{heard: time.Now()}
		r.events.Normal(subject(node), "RegisteredNode", "Node %[1]s event: Registered Node %[1]s in Controller", node.Name)
	}
	h := r.health[node.Name]
	wasReady := h.readiness == corev1.ConditionTrue
	h.readiness = readiness(node)
	if old != nil && reportedSince(old, node) {
		h.heard = time.Now()
	}
	if h.readiness != corev1.ConditionUnknown {
		h.podsMarked = false
	} else if wasReady {
		r.events.Normal(subject(node), "NodeNotReady", "Node %s status is now: NodeNotReady", node.Name)
	}
	r.queue.Add(node.Name)
}

func subject(node *corev1.Node) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
}

func (r *reconciler) sync(ctx context.Context, name string) error {
	node, err := r.nodes.Get(ctx, "", name)
	if err != nil {
		return controller.IgnoreNotFound(err)
	}
	r.mu.Lock()
	h := r.health[name]
	if h == nil || h.readiness != readiness(node) {
		r.mu.Unlock()
		return nil // the handler has yet to see this version, and will ask again
	}
	silentAt, podsMarked, policy := h.heard.Add(r.grace), h.podsMarked, r.zones.policyFor(node)
	r.mu.Unlock()

	if time.Now().Before(silentAt) {
		r.queue.AddAt(name, silentAt)
	} else if silent := MarkSilent(node, r.env.Now()); silent != nil {
		_, err = r.nodes.UpdateStatus(ctx, silent)
		return err
	}
	if updated := withTaintsAndLabels(node, policy, r.env.Now()); updated != nil {
		if _, err := r.nodes.Update(ctx, updated); err != nil {
			return err
		}
	}
	if podsMarked || readiness(node) != corev1.ConditionUnknown { // an agent that can be reached reports on its pods itself
		return nil
	}
	if err := r.markPodsNotReady(ctx, name); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	h.podsMarked = h.readiness == corev1.ConditionUnknown
	return nil
}

func (r *reconciler) markPodsNotReady(ctx context.Context, node string) error {
	pods := client.Pods.On(r.env.Client)
	onNode, err := pods.Lookup(ctx, client.PodsByNode, node)
	if err != nil {
		return err
	}
	// Pods that became ready because the node has just returned must stay so.
	if latest, err := r.nodes.Get(ctx, "", node); err != nil || readiness(latest) != corev1.ConditionUnknown {
		return controller.IgnoreNotFound(err)
	}
	ready := slices.DeleteFunc(onNode, func(pod *corev1.Pod) bool { return !podstate.Ready(pod) })
	return parallel.Each(ready, func(pod *corev1.Pod) error {
		pod = pod.DeepCopy()
		podcondition.Set(pod, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}, r.env.Now().Time)
		if _, err := pods.UpdateStatus(ctx, pod); err != nil {
			return controller.IgnoreNotFound(err)
		}
		r.events.Warning(events.About(client.Pods.Resource, pod), "NodeNotReady", "Node is not ready")
		return nil
	})
}
