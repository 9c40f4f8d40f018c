// Package policy turns NetworkPolicies into the filter of one node.
package policy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// Config configures an enforcer.
type Config struct {
	Node      string
	Forwarder network.Forwarder
	// DNS is the address of the cluster's name server, if there is one.
	DNS    netip.Addr
	Client client.Interface
	Queues *queue.Group
	Clock  clock.PassiveClock
	Log    *slog.Logger
}

// An Enforcer keeps the node's filter in step with policies, pods and namespaces.
type Enforcer struct {
	Config
	queue  *queue.Queue[struct{}]
	events *events.Recorder
	// needed is whether there are policies. Without any, no change to a pod is worth a look.
	needed atomic.Bool

	mu sync.Mutex
	// residents are this node's pods as last seen. The node knows their addresses before the API does, and also after
	// a forced deletion.
	residents map[netip.Addr]*corev1.Pod
	filter    network.Filter
	watching  bool
	warned    map[types.UID]string // by policy
}

// New stages the filter for the sandboxes that run, so that the first rules to be written leave none of them open.
func New(ctx context.Context, config Config, sandboxes []runtime.Sandbox) (*Enforcer, error) {
	config.Client = config.Client.As(client.ControllerIdentity("service-controller"))
	e := &Enforcer{Config: config, residents: map[netip.Addr]*corev1.Pod{}}
	e.queue = queue.New(e.Queues, "network policies", 1, e.enforce)
	e.events = events.NewRecorder(e.Client, e.Queues, e.Clock, corev1.EventSource{Component: "network-policy", Host: e.Node})
	for _, s := range sandboxes {
		if address, has := firstIPv4(s.IPs); has && s.Ready {
			e.residents[address] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, UID: types.UID(s.UID)}}
		}
	}
	w, err := e.observe(ctx)
	if err != nil {
		return nil, err
	}
	_ = e.stage(w) // Follow meets the same obstacle, and reports it.
	return e, nil
}

// Follow keeps the filter up to date until ctx ends.
func (e *Enforcer) Follow(ctx context.Context) error {
	return errors.Join(
		client.NetworkPolicies.On(e.Client).Subscribe(ctx, func(_, _ *networkingv1.NetworkPolicy) { e.queue.Add(struct{}{}) }),
		client.Namespaces.On(e.Client).Subscribe(ctx, func(_, _ *corev1.Namespace) { e.wake() }),
		client.Pods.On(e.Client).Subscribe(ctx, func(old, pod *corev1.Pod) {
			if e.needed.Load() && (old == nil || pod == nil || old.UID != pod.UID || addressOf(old) != addressOf(pod) || !maps.Equal(old.Labels, pod.Labels)) {
				e.wake()
			}
		}),
	)
}

func (e *Enforcer) wake() {
	if e.needed.Load() {
		e.queue.Add(struct{}{})
	}
}

// Guard puts a pod's policies in force at its addresses. No container of the pod may start until it has succeeded.
func (e *Enforcer) Guard(ctx context.Context, pod *corev1.Pod, ips []string) error {
	address, has := firstIPv4(ips)
	if !has || pod.Spec.HostNetwork {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.evict(pod.UID)
	e.residents[address] = pod
	w, err := e.observe(ctx)
	if err != nil || len(w.policies) == 0 {
		return err
	}
	if err := e.commit(w); err != nil {
		e.wake()
		if e.filter.Isolates(address) {
			return fmt.Errorf("cannot enforce the pod's NetworkPolicies: %w", err)
		}
	}
	return nil
}

// Release forgets a pod that has no sandbox any more.
func (e *Enforcer) Release(uid types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.evict(uid)
	e.wake()
}

func (e *Enforcer) evict(uid types.UID) {
	maps.DeleteFunc(e.residents, func(_ netip.Addr, pod *corev1.Pod) bool { return pod.UID == uid })
}

func (e *Enforcer) enforce(ctx context.Context, _ struct{}) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	w, err := e.observe(ctx)
	if err != nil {
		return err
	}
	if !e.watching && len(w.policies) > 0 { // A reload of the host's firewall would leave the pods open.
		err = e.Forwarder.WatchTables(ctx, e.wake)
		e.watching = err == nil
	}
	return errors.Join(err, e.commit(w))
}

func (e *Enforcer) stage(w world) error {
	e.filter = decide(w)
	e.filter.NameServer = e.DNS
	return e.Forwarder.StageFilter(e.filter)
}

func (e *Enforcer) commit(w world) error {
	err := errors.Join(e.stage(w), e.Forwarder.Commit())
	warned := e.warned
	if e.warned = nil; err == nil {
		return nil
	}
	e.Log.Warn("cannot enforce NetworkPolicies", "error", err)
	e.warned = map[types.UID]string{}
	for _, policy := range w.policies {
		if e.warned[policy.UID] = err.Error(); warned[policy.UID] != err.Error() {
			e.events.Warning(events.About(client.NetworkPolicies.Resource, policy), "FailedEnforcing", "Node %s cannot enforce the policy: %v", e.Node, err)
		}
	}
	return err
}
