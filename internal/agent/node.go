package agent

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/agent/observe"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// node is one machine and its pods.
type node struct {
	agent    *Agent
	machine  Machine
	runtime  runtime.Runtime
	observed runtime.Runtime   // the same, for the calls that are counted and traced
	observer *observe.Observer // nil for a simulated node
	settings *nodeconfig.Settings
	name, ip string
	instant  bool
	client   client.Interface
	events   *events.Recorder
	rates    stats.Rates
	warden   *warden // nil on a simulated node

	mu             sync.Mutex
	workers        map[types.UID]*worker
	claims         map[types.UID]claim
	deferred       map[*worker]struct{} // wait for room to resize
	refusalsPaidAt time.Time            // see turnToRefuse
	lastBeat       time.Time
	started        bool
	silent         bool
	drainLimit     *time.Duration
}

func newNode(ctx context.Context, a *Agent, machine Machine) *node {
	described := machine.Describe(ctx, nil)
	n := &node{
		agent: a, machine: machine, runtime: machine.Runtime(),
		name: described.Name, ip: described.IP, instant: described.Instant,
		client:  a.Client.As(client.NodeIdentity(described.Name)),
		workers: map[types.UID]*worker{}, claims: map[types.UID]claim{}, deferred: map[*worker]struct{}{},
	}
	if n.settings = a.defaults; !n.instant {
		n.settings, n.observer = a.Settings, observe.New(a.Traces)
	}
	n.observed = n.observer.Runtime(n.runtime)
	if source := (corev1.EventSource{Component: "kubelet", Host: n.name}); n.instant {
		n.events = a.simulatedEvents.Sibling(n.client, source)
	} else {
		n.events = events.NewRecorder(n.client, a.Queues, a.Clock, source)
	}
	n.warden = newWarden(ctx, n)
	return n
}

// start registers the node, and makes a worker for each pod that the API server or the machine knows. None runs yet.
func (n *node) start(ctx context.Context) error {
	n.events.Normal(n.reference(), "Starting", "Starting kubelet.")
	if err := n.register(ctx); refusedByAdmission(err) {
		n.agent.Log.Warn("the node is not registered yet", "node", n.name, "error", err)
		n.agent.registrations.Add(n)
	} else if err != nil {
		return err
	}
	if err := n.attend(ctx); err != nil {
		return err
	}
	pods, err := client.Pods.On(n.client).Lookup(ctx, client.PodsByNode, n.name)
	if err != nil {
		return err
	}
	held, err := n.machine.Resume(pods)
	if err != nil {
		return err
	}
	n.mu.Lock()
	for _, pod := range pods {
		n.workerFor(pod)
		if pod.Status.StartTime != nil && !podlife.Finished(pod) {
			n.claims[pod.UID] = claimOf(withResources(pod, resourcesInForce(pod)))
		}
	}
	for _, uid := range held {
		n.workerFor(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}})
	}
	n.mu.Unlock()
	return n.adoptSandboxes(ctx)
}

func (n *node) adoptSandboxes(ctx context.Context) error {
	n.runtime.Watch(n.runtimeChanged)
	sandboxes, err := n.runtime.ListSandboxes(ctx)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, sandbox := range sandboxes {
		w := n.workerFor(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(sandbox.UID)}})
		w.sandboxes = append(w.sandboxes, sandbox)
	}
	n.started = true
	n.agent.heartbeats.Add(n)
	return nil
}

// workerFor needs the lock.
func (n *node) workerFor(pod *corev1.Pod) *worker {
	w := n.workers[pod.UID]
	if w == nil {
		w = newWorker(n, pod)
		n.workers[pod.UID] = w
	}
	return w
}

func (n *node) podChanged(pod *corev1.Pod, firstSeen bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if podlife.Finished(pod) {
		n.releaseClaim(pod.UID)
	}
	if firstSeen && pod.Status.Phase != corev1.PodPending && pod.DeletionTimestamp == nil {
		n.resume(n.workerFor(pod))
	} else {
		n.agent.pods.Add(n.workerFor(pod))
	}
}

// resume wakes the worker of a pod from before the start. Nothing has happened to a simulated one meanwhile, and
// there can be so many that they would hold up the start and all new pods.
func (n *node) resume(w *worker) {
	if n.instant {
		n.agent.pods.AddSpare(w)
	} else {
		n.agent.pods.Add(w)
	}
}

func (n *node) resumeAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		n.resume(w)
	}
}

// podRemoved frees the pod's room at once, as the scheduler does, so that the pod that it sends next is admitted.
func (n *node) podRemoved(pod *corev1.Pod) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.releaseClaim(pod.UID)
	if w := n.workers[pod.UID]; w != nil {
		w.post(func() { w.pod = pod })
	}
}

func (n *node) runtimeChanged(sandbox runtime.Sandbox, containerID string) {
	n.mu.Lock()
	w := n.workers[types.UID(sandbox.UID)]
	n.mu.Unlock()
	if w == nil {
		return
	}
	w.post(func() {
		if containerID == "" {
			w.sandboxDied(sandbox)
		}
	})
}

func (n *node) wakeAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		n.agent.pods.Add(w)
	}
}

// superseded reports whether a worker that has demolished its pod no longer stands for its UID. A static pod comes
// back under the same one, and then gets a new worker.
func (n *node) superseded(w *worker) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.workers[w.uid] == w {
		if w.gone || w.pod.DeletionTimestamp != nil {
			return false
		}
		delete(n.workers, w.uid)
	}
	if !w.gone {
		n.agent.pods.Add(n.workerFor(w.pod))
	}
	return true
}

func (n *node) forget(w *worker) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.releaseClaim(w.uid)
	delete(n.workers, w.uid)
}

// mode says whether the node is cut off or not started yet, and whether it is being drained.
func (n *node) mode() (silent bool, drainLimit *time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.silent || !n.started, n.drainLimit
}
