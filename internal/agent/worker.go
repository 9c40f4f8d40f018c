package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// worker carries one pod through its life on a node.
type worker struct {
	node            *node
	site            Site
	uid             types.UID
	namespace, name string
	vacated         chan struct{} // closed once the pod has no sandbox and no mount, for good

	mu    sync.Mutex
	inbox []func()

	// The rest belongs to sync, and to the functions that it takes from the inbox.

	pod        *corev1.Pod // the last that was seen
	gone       bool        // from the API server
	nodeObject *corev1.Node
	stage      stage
	refuseAt   time.Time
	state      *lifecycle.State  // nil until the pod is admitted
	sandboxes  []runtime.Sandbox // all that the runtime has of the pod, oldest first

	granted  allocation
	resizing resizeStatus
	devices  deviceWork

	references []reference
	reviewed   *corev1.Pod
	warned     []lifecycle.Event
	stale      bool // the volumes may be out of date

	tasks     context.Context
	stopTasks context.CancelFunc
	runs      map[string]*containerRun // by container ID
}

type stage int

const (
	active stage = iota
	ended        // the last status is written
	vacated
	demolished
)

func newWorker(n *node, pod *corev1.Pod) *worker {
	return &worker{
		node: n, site: n.machine.Site(pod.UID), uid: pod.UID, namespace: pod.Namespace, name: pod.Name,
		vacated: make(chan struct{}), pod: pod, runs: map[string]*containerRun{},
	}
}

// post has the next sync call f. It never waits.
func (w *worker) post(f func()) {
	w.mu.Lock()
	w.inbox = append(w.inbox, f)
	w.mu.Unlock()
	w.node.agent.pods.Add(w)
}

// refresh is posted when something that the pod reads has changed.
func (w *worker) refresh() {
	w.devices.retryAt = time.Time{}
	if w.stale = true; w.state != nil {
		w.state.Retry()
	}
}

func (w *worker) now() time.Time { return w.node.agent.Clock.Now() }

func (w *worker) sync(ctx context.Context) error {
	silent, drainLimit := w.node.mode()
	if silent {
		return nil
	}
	w.mu.Lock()
	inbox := w.inbox
	w.inbox = nil
	w.mu.Unlock()
	for _, f := range inbox {
		f()
	}
	if err := w.read(ctx); err != nil {
		return err
	}
	if w.stage == demolished && w.node.superseded(w) {
		return nil
	}
	if w.stage == active && w.state == nil {
		if err := w.accept(ctx); err != nil || w.stage == active && w.state == nil {
			return err
		}
	}
	if w.stage == active {
		if w.gone {
			w.state.Abandon(w.pod, w.now())
		} else if drainLimit != nil {
			w.state.Suspend(w.pod, w.now(), *drainLimit)
		}
		if err := w.drive(ctx); err != nil {
			return err
		}
	}
	if w.stage == active {
		return nil
	}
	return w.cleanUp(ctx)
}

func (w *worker) read(ctx context.Context) error {
	pod, err := client.Pods.On(w.node.client).Get(ctx, w.namespace, w.name)
	if ignoreNotFound(err) != nil {
		return err
	}
	if w.gone = err != nil || pod.UID != w.uid; !w.gone {
		w.pod = pod
	}
	node, err := client.Nodes.On(w.node.client).Get(ctx, "", w.node.name)
	if err == nil {
		w.nodeObject = node
	} else if w.nodeObject == nil {
		w.nodeObject = &corev1.Node{Status: w.node.status(corev1.NodeStatus{}, w.node.machine.Describe(ctx, nil))}
	}
	return ignoreNotFound(err)
}

// accept admits the pod, or rejects it when its turn has come. One that needs nothing more from the node ends here.
func (w *worker) accept(ctx context.Context) error {
	var latest runtime.Sandbox
	if len(w.sandboxes) > 0 {
		latest = w.sandboxes[len(w.sandboxes)-1]
	}
	if (w.gone || podlife.Finished(w.pod)) && !latest.Ready {
		w.stage = ended
		return nil
	}
	if !w.gone && w.pod.DeletionTimestamp == nil && !podlife.Finished(w.pod) {
		_, refusal := w.node.machine.Review(w.pod)
		if refusal == nil {
			refusal = w.node.admit(w.pod, w.nodeObject)
			refusal = cmp.Or(w.node.allot(w.pod), refusal) // The kubelet names this cause first.
		}
		if refusal != nil {
			return w.reject(ctx, *refusal)
		}
	}
	w.state, w.granted, w.stale = lifecycle.New(w.pod, w.now()), resourcesInForce(w.pod), true
	if limit := w.node.settings.CrashLoopBackOff.MaxContainerRestartPeriod; limit != nil {
		w.state.LimitBackOff(limit.Duration)
	}
	if latest.ID != "" {
		w.state.ObserveSandbox(latest)
	}
	w.tasks, w.stopTasks = context.WithCancel(ctx)
	return nil
}

func (w *worker) reject(ctx context.Context, refusal lifecycle.Event) error {
	if w.refuseAt.IsZero() {
		w.refuseAt = w.node.turnToRefuse(w.now())
	}
	if _, drainLimit := w.node.mode(); drainLimit == nil && w.refuseAt.After(w.now()) {
		w.node.agent.pods.AddAt(w, w.refuseAt)
		return nil
	}
	status := corev1.PodStatus{
		Phase: corev1.PodFailed, Reason: refusal.Reason, Message: "Pod was rejected: " + refusal.Message,
		QOSClass: w.pod.Status.QOSClass, StartTime: ptr.To(metav1.NewTime(w.now().Truncate(time.Second))),
	}
	if err := w.write(ctx, status); err != nil {
		return err
	}
	w.announce(lifecycle.Member{}, refusal)
	w.stage = ended
	return nil
}

// drive steps the pod until only waiting is left, and writes its status.
func (w *worker) drive(ctx context.Context) error {
	w.review()
	if err := w.observe(ctx); err != nil {
		return err
	}
	pod, resizeErr := w.resize(ctx)
	resizeErr = errors.Join(resizeErr, w.readjust(ctx))
	var volumeErr error
	if w.stale && w.state.Sandbox().Ready {
		volumeErr = w.furnish(ctx, pod)
	}
	for {
		plan := w.state.Step(pod, w.now())
		if len(plan.Actions) == 0 {
			if !plan.WakeAt.IsZero() {
				w.node.agent.pods.AddAt(w, plan.WakeAt)
			}
			break
		}
		for _, action := range plan.Actions {
			if err := w.perform(ctx, pod, action); err != nil {
				return err
			}
		}
		if err := w.observe(ctx); err != nil {
			return err
		}
	}
	if w.state.Stopped() && !w.devicesReleased(ctx) {
		return nil
	}
	if err := w.publish(ctx); err != nil {
		return err
	}
	if w.state.Stopped() {
		w.stage = ended
		return nil
	}
	return errors.Join(resizeErr, volumeErr)
}

// review reacts to changes of the pod's labels, annotations and set of containers.
func (w *worker) review() {
	old, pod := w.reviewed, w.pod
	w.reviewed = pod
	if old != nil && maps.Equal(old.Labels, pod.Labels) && maps.Equal(old.Annotations, pod.Annotations) &&
		len(old.Spec.EphemeralContainers) == len(pod.Spec.EphemeralContainers) {
		return
	}
	w.refresh()
	w.state.Reprobe()
	w.references = referencesOf(pod)
	w.node.agent.readers.add(w, w.references)
	warnings, _ := w.node.machine.Review(pod)
	for _, event := range warnings {
		if !w.gone && !slices.Contains(w.warned, event) {
			w.announce(lifecycle.Member{}, event)
		}
	}
	w.warned = warnings
}

// cleanUp frees what an ended pod holds. Its logs stay until it is deleted, and the deletion is completed last.
func (w *worker) cleanUp(ctx context.Context) error {
	if w.stage == ended {
		if !w.devicesReleased(ctx) {
			return nil
		}
		if w.stopTasks != nil {
			w.stopTasks()
		}
		w.node.agent.readers.remove(w, w.references)
		if err := w.removeSandboxes(ctx); err != nil {
			return err
		}
		if err := errors.Join(w.node.reclaimAllotment(w.uid), w.site.Vacate()); err != nil {
			return err
		}
		w.stage = vacated
		close(w.vacated)
	}
	if w.stage == vacated && (w.gone || w.pod.DeletionTimestamp != nil) {
		if err := w.site.Demolish(); err != nil {
			return err
		}
		w.stage = demolished
	}
	if w.gone {
		w.node.forget(w)
		return nil
	}
	// With no grace left, only finalizers or a crash of the server in mid-deletion can have kept the pod.
	if grace := w.pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 && len(w.pod.Finalizers) > 0 {
		return nil
	}
	err := client.Pods.On(w.node.client).Delete(ctx, w.namespace, w.name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(w.uid)),
	})
	if apierrors.IsConflict(err) {
		w.node.agent.pods.Add(w)
		return nil
	}
	return ignoreNotFound(err)
}

// announcer returns a function that records events about a container, or about the pod for the zero Member. It may
// be called from a task.
func (w *worker) announcer(m lifecycle.Member) func(lifecycle.Event) {
	subject := events.About(client.Pods.Resource, w.pod)
	if m.Container != nil {
		subject.FieldPath = m.FieldPath()
	}
	return func(event lifecycle.Event) {
		if event.Warning {
			w.node.events.Warning(subject, event.Reason, "%s", event.Message)
		} else {
			w.node.events.Normal(subject, event.Reason, "%s", event.Message)
		}
	}
}

func (w *worker) announce(m lifecycle.Member, event lifecycle.Event) { w.announcer(m)(event) }
