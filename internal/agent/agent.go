// Package agent is Pinnace's kubelet. It registers nodes, and runs the pods that are bound to them.
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	// Most of this work waits for a disk or for the runtime, and writes that wait together share a sync.
	podWorkers  = 64
	nodeWorkers = 32
	// A task may wait as long as a grace period, so none may have to queue behind another.
	taskWorkers = 1 << 20
)

// Config is an agent's whole world.
type Config struct {
	Client   client.Interface // each node derives its own identity from it
	Queues   *queue.Group
	Clock    clock.PassiveClock // workload time, the same that Queues uses
	Log      *slog.Logger
	Release  *release.Release
	Settings *nodeconfig.Settings // of real nodes; nil means the defaults
	Port     int32                // where a real node says that its routes are served
	Traces   trace.TracerProvider // nil means none
	Machines []Machine
	Pages    map[string]http.Handler // further routes of every node, by path
	// Annotations are set on real nodes. An empty value removes one.
	Annotations map[string]string
}

// Agent runs any number of nodes on one subscription for each resource.
type Agent struct {
	Config
	nodes    map[string]*node     // fixed once Start returns
	defaults *nodeconfig.Settings // of simulated nodes

	simulatedEvents *events.Recorder

	pods     *queue.Queue[*worker]
	tasks    *queue.Queue[*task]
	reports  *queue.Queue[*node]
	removals *queue.Queue[*node]

	// Leases and tokens expire in real time.
	registrations *queue.Queue[*node]
	heartbeats    *queue.Queue[*node]
	renewals      *queue.Queue[*worker]

	readers readers
}

// task is slow work that must not hold up its pod.
type task struct{ run func() }

// Start registers the nodes and takes over the pods that they already run. The agent works until ctx ends, which
// leaves the pods running.
func Start(ctx context.Context, config Config) (*Agent, error) {
	config.Settings = config.Settings.OrDefault()
	a := &Agent{Config: config, nodes: map[string]*node{}, defaults: nodeconfig.Default()}
	a.simulatedEvents = events.NewRecorder(a.Client, a.Queues, a.Clock, corev1.EventSource{})
	a.pods = queue.New(a.Queues, "node pods", podWorkers, func(ctx context.Context, w *worker) error { return w.node.observer.Sync(ctx, w.pod, w.sync) })
	a.tasks = queue.New(a.Queues, "node tasks", taskWorkers, func(_ context.Context, t *task) error { t.run(); return nil })
	a.reports = queue.New(a.Queues, "node status", nodeWorkers, func(ctx context.Context, n *node) error { return n.report(ctx) })
	a.removals = queue.New(a.Queues, "node volume removals", nodeWorkers, func(ctx context.Context, n *node) error { return n.removeVolumes(ctx) })
	a.heartbeats = queue.New(a.Queues.RealTime(), "node leases", nodeWorkers, func(ctx context.Context, n *node) error { return n.heartbeat(ctx) })
	a.registrations = queue.New(a.Queues.RealTime(), "node registration", nodeWorkers, func(ctx context.Context, n *node) error { return n.registerLate(ctx) })
	a.renewals = queue.New(a.Queues.RealTime(), "pod tokens", 1, func(_ context.Context, w *worker) error { w.post(w.refresh); return nil })

	for _, machine := range a.Machines {
		n := newNode(ctx, a, machine)
		if a.nodes[n.name] != nil {
			return nil, fmt.Errorf("two nodes are named %q", n.name)
		}
		a.nodes[n.name] = n
	}
	var starts errgroup.Group
	starts.SetLimit(nodeWorkers)
	for _, n := range a.nodes {
		starts.Go(func() error {
			if err := n.start(ctx); err != nil {
				return fmt.Errorf("starting node %s: %w", n.name, err)
			}
			return nil
		})
	}
	if err := starts.Wait(); err != nil {
		return nil, err
	}
	return a, a.subscribe(ctx)
}

func (a *Agent) subscribe(ctx context.Context) error {
	err := client.Nodes.On(a.Client).Subscribe(ctx, func(_, current *corev1.Node) {
		if current != nil && a.nodes[current.Name] != nil {
			a.reports.Add(a.nodes[current.Name])
			if len(dueRemovals(current)) > 0 {
				a.removals.Add(a.nodes[current.Name])
			}
		}
	})
	if err != nil {
		return err
	}
	if err := a.readers.subscribe(ctx, a.Client); err != nil {
		return err
	}
	err = client.Pods.On(a.Client).Subscribe(ctx, func(old, current *corev1.Pod) {
		if old != nil && (current == nil || current.UID != old.UID) && a.nodes[old.Spec.NodeName] != nil {
			a.nodes[old.Spec.NodeName].podRemoved(old)
		}
		if current != nil && a.nodes[current.Spec.NodeName] != nil {
			a.nodes[current.Spec.NodeName].podChanged(current, old == nil)
		}
	})
	// The workers made at the start include those of pods that are gone, of which no subscription tells.
	for _, n := range a.nodes {
		n.resumeAll()
	}
	return err
}

// Drain stops the containers of the named node's pods gracefully, granting each pod no more than limit, and leaves
// no sandbox or mount. The pods stay bound, and run again after the next Start as their restart policies say.
func (a *Agent) Drain(ctx context.Context, nodeName string, limit time.Duration) error {
	n := a.nodes[nodeName]
	n.mu.Lock()
	n.drainLimit = &limit
	workers := maps.Clone(n.workers)
	n.mu.Unlock()
	n.wakeAll()
	for _, w := range workers {
		select {
		case <-w.vacated:
		case <-ctx.Done():
			return fmt.Errorf("pod %s/%s has not stopped: %w", w.namespace, w.name, context.Cause(ctx))
		}
	}
	return nil
}
