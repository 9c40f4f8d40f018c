package agent

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
)

const (
	firstReleaseRetry = time.Second
	lastReleaseRetry  = time.Minute
)

// A DeviceSite is a Site that gets devices for its pod. PrepareDevices and ReleaseDevices wait for drivers, so they
// run as tasks: one at a time, but beside the Site's other methods. They return a warning if they fail.
type DeviceSite interface {
	// NeedsDevices does no I/O.
	NeedsDevices(pod *corev1.Pod) bool
	// PrepareDevices has to succeed before the pod gets a sandbox.
	PrepareDevices(ctx context.Context, pod *corev1.Pod) *lifecycle.Event
	// HoldsDevices reports whether there is anything to release, perhaps from an earlier process. It does no I/O.
	HoldsDevices() bool
	ReleaseDevices(ctx context.Context) *lifecycle.Event
}

// deviceWork is how far a worker is with its pod's devices.
type deviceWork struct {
	prepared   bool
	cancel     context.CancelFunc // of the task that runs, if one does
	releasing  bool
	askedAgain bool // while the task ran
	delay      time.Duration
	retryAt    time.Time // of the release
}

// deviceTask has ended called by a later sync, with whether work succeeded.
func (w *worker) deviceTask(ctx context.Context, work func(context.Context) *lifecycle.Event, ended func(succeeded bool)) {
	call, cancel := context.WithCancel(ctx)
	w.devices.cancel, w.devices.askedAgain = cancel, false
	w.background(ctx, 0, func() func() {
		failure := work(call)
		return func() {
			switch {
			case failure == nil || call.Err() != nil:
			case w.gone:
				w.node.agent.Log.Warn(failure.Message, "pod", w.uid)
			default:
				w.announce(lifecycle.Member{}, *failure)
			}
			cancel()
			w.devices.cancel = nil
			ended(failure == nil)
		}
	})
}

// devicesPrepared begins the preparation if need be. Its success ends the sandbox's back-off.
func (w *worker) devicesPrepared(ctx context.Context, pod *corev1.Pod) bool {
	site, ok := w.site.(DeviceSite)
	d := &w.devices
	if !ok || d.prepared || !site.NeedsDevices(pod) {
		return true
	}
	if d.cancel == nil {
		w.deviceTask(ctx, func(ctx context.Context) *lifecycle.Event { return site.PrepareDevices(ctx, pod) }, func(succeeded bool) {
			if d.prepared = succeeded; succeeded || d.askedAgain {
				w.state.Retry()
			}
		})
	} else {
		d.askedAgain = true
	}
	return false
}

// devicesReleased begins the release if need be. The pod's last status waits for it, since that lets the scheduler
// give the devices away. A node that is being drained stops its drivers too, and so leaves this to its next start.
func (w *worker) devicesReleased(ctx context.Context) bool {
	site, ok := w.site.(DeviceSite)
	_, drainLimit := w.node.mode()
	switch d := &w.devices; {
	case d.cancel != nil:
		if !d.releasing || drainLimit != nil {
			d.cancel()
		}
	case !ok || drainLimit != nil || !site.HoldsDevices():
		return true
	case w.now().Before(d.retryAt):
		w.node.agent.pods.AddAt(w, d.retryAt)
	default:
		d.releasing, d.delay = true, min(max(2*d.delay, firstReleaseRetry), lastReleaseRetry)
		d.retryAt = w.now().Add(d.delay)
		w.deviceTask(ctx, site.ReleaseDevices, func(bool) {})
	}
	return false
}

// FailedPreparation is the warning about a claim that cannot be prepared, or nil for no error.
func FailedPreparation(err error) *lifecycle.Event {
	if err == nil {
		return nil
	}
	return refuse("FailedPrepareDynamicResources", "Failed to prepare dynamic resources: %v", err)
}
