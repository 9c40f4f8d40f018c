package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const stopRetry = 2 * time.Second

// containerRun is what the worker keeps for one container of the runtime.
type containerRun struct {
	// alive ends when the container does, and with it the probes, hooks and log streams that concern it.
	alive   context.Context
	end     context.CancelFunc
	message *string // its termination message, once read
}

func normal(reason, format string, args ...any) lifecycle.Event {
	return lifecycle.Event{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func warning(reason, format string, args ...any) lifecycle.Event {
	return lifecycle.Event{Warning: true, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// observe tells the state what the runtime sees, and removes all but the last two runs of each container.
func (w *worker) observe(ctx context.Context) error {
	var listed []runtime.Container
	if id := w.state.Sandbox().ID; id != "" {
		var err error
		if listed, err = w.node.runtime.ListContainers(ctx, id); err != nil {
			return err
		}
	}
	var kept []runtime.Container
	for _, c := range listed {
		if slices.ContainsFunc(listed, func(later runtime.Container) bool { return later.Name == c.Name && later.Attempt > c.Attempt+1 }) {
			if err := w.node.observed.RemoveContainer(ctx, c.ID); err != nil {
				return err
			}
			delete(w.runs, c.ID)
			continue
		}
		kept = append(kept, w.track(c))
	}
	w.state.ObserveContainers(kept, w.now())
	return nil
}

// track returns the container with its termination message, if it has exited.
func (w *worker) track(c runtime.Container) runtime.Container {
	run := w.runs[c.ID]
	if run == nil {
		run = &containerRun{}
		run.alive, run.end = context.WithCancel(w.tasks)
		w.runs[c.ID] = run
	}
	if c.Running {
		return c
	}
	if run.message == nil {
		run.end()
		run.message = new(string)
		if m, known := lifecycle.Find(w.pod, c.Name); known {
			*run.message = w.site.TerminationMessage(m, c)
		}
	}
	if c.Message != "" && *run.message != "" {
		c.Message += ": "
	}
	c.Message += *run.message
	return c
}

func (w *worker) facts(pod *corev1.Pod) podenv.Facts {
	return podenv.Facts{Pod: pod, HostIP: w.node.ip, PodIPs: w.state.PodIPs(pod, w.node.ip), Allocatable: w.nodeObject.Status.Allocatable}
}

// perform returns an error only for what the state has no way to retry.
func (w *worker) perform(ctx context.Context, pod *corev1.Pod, action lifecycle.Action) error {
	if slow := action.Verb == lifecycle.RunSandbox || action.Verb == lifecycle.Start; slow && !w.node.instant {
		if action.Verb == lifecycle.RunSandbox && len(w.sandboxes) > 0 {
			_ = w.publish(ctx) // the old sandbox's exit codes are about to go with it
		} else {
			defer w.publishMeanwhile(ctx)()
		}
	}
	switch action.Verb {
	case lifecycle.RunSandbox:
		w.runSandbox(ctx, pod, action.Attempt)
	case lifecycle.StopSandbox:
		return w.stopSandbox(ctx)
	case lifecycle.Start:
		w.start(ctx, pod, action)
	case lifecycle.PostStart:
		w.runHook(pod, action, action.Member.Lifecycle.PostStart)
	case lifecycle.PreStop:
		w.runHook(pod, action, action.Member.Lifecycle.PreStop)
	case lifecycle.Probe:
		w.runProbe(pod, action)
	case lifecycle.Stop:
		w.stop(action)
	case lifecycle.Announce:
		w.announce(action.Member, action.Event)
	}
	return nil
}

func (w *worker) furnish(ctx context.Context, pod *corev1.Pod) error {
	again, err := w.site.Furnish(ctx, w.facts(pod))
	if !again.IsZero() {
		w.node.agent.renewals.AddAt(w, again)
	}
	if w.stale = err != nil; w.stale && ctx.Err() == nil && !errors.Is(err, volume.ErrPending) {
		w.announce(lifecycle.Member{}, warning("FailedMount", "%v", err))
	}
	return err
}

func (w *worker) runSandbox(ctx context.Context, pod *corev1.Pod, attempt int) {
	if w.furnish(ctx, pod) != nil || !w.devicesPrepared(ctx, pod) {
		w.state.SandboxFailed(w.now())
		return
	}
	if len(w.sandboxes) > 0 {
		w.announce(lifecycle.Member{}, normal("SandboxChanged", "Pod sandbox changed, it will be killed and re-created."))
	}
	sandbox, err := w.newSandbox(ctx, pod, attempt)
	if err != nil {
		w.announce(lifecycle.Member{}, warning("FailedCreatePodSandBox", "Failed to create pod sandbox: %v", err))
		w.state.SandboxFailed(w.now())
		return
	}
	w.sandboxes = append(w.sandboxes, sandbox)
	w.state.ObserveSandbox(sandbox)
}

func (w *worker) newSandbox(ctx context.Context, pod *corev1.Pod, attempt int) (runtime.Sandbox, error) {
	config, err := w.site.SandboxConfig(ctx, pod)
	if err == nil {
		err = w.removeSandboxes(ctx)
	}
	if err != nil {
		return runtime.Sandbox{}, err
	}
	config.SandboxMeta = runtime.SandboxMeta{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), Attempt: attempt}
	config.HostNetwork, config.Resources = pod.Spec.HostNetwork, w.adjust("", PodLimits(pod))
	return w.node.observed.RunSandbox(ctx, config)
}

func (w *worker) stopSandbox(ctx context.Context) error {
	sandbox := w.state.Sandbox()
	if err := w.node.observed.StopSandbox(ctx, sandbox.ID); err != nil {
		w.announce(lifecycle.Member{}, warning("FailedKillPod", "error killing pod: %v", err))
		return err
	}
	sandbox.Ready = false
	w.state.ObserveSandbox(sandbox)
	return nil
}

func (w *worker) sandboxDied(dead runtime.Sandbox) {
	if i := slices.IndexFunc(w.sandboxes, func(s runtime.Sandbox) bool { return s.ID == dead.ID }); i >= 0 {
		w.sandboxes[i] = dead
	}
	if w.state != nil && w.state.Sandbox().ID == dead.ID {
		w.state.ObserveSandbox(dead)
	}
}

func (w *worker) removeSandboxes(ctx context.Context) error {
	for _, sandbox := range w.sandboxes {
		if err := w.node.observed.RemoveSandbox(ctx, sandbox.ID); err != nil {
			return err
		}
	}
	for _, run := range w.runs {
		run.end()
	}
	clear(w.runs)
	w.sandboxes = nil
	if w.state != nil {
		w.state.ObserveSandbox(runtime.Sandbox{})
	}
	return nil
}

// background runs work as a task after a delay. What work returns is called by the next sync.
func (w *worker) background(ctx context.Context, delay time.Duration, work func() (report func())) {
	w.node.agent.tasks.AddAfter(&task{run: func() {
		if ctx.Err() != nil {
			return
		}
		if report := work(); ctx.Err() == nil {
			w.post(report)
		}
	}}, delay)
}

func (w *worker) runHook(pod *corev1.Pod, action lifecycle.Action, handler *corev1.LifecycleHandler) {
	ctx, facts := w.runs[action.ContainerID].alive, w.facts(pod)
	if handler.Sleep != nil {
		w.background(ctx, time.Duration(handler.Sleep.Seconds)*time.Second, func() func() {
			return func() { w.state.HookEnded(action, nil) }
		})
		return
	}
	w.background(ctx, 0, func() func() {
		err := w.site.Hook(ctx, facts, action, handler)
		return func() {
			// The output may hold secrets, so events leave it out.
			if err != nil && action.Verb == lifecycle.PostStart {
				w.announce(action.Member, warning("FailedPostStartHook", "PostStartHook failed"))
			} else if err != nil {
				w.announce(action.Member, warning("FailedPreStopHook", "PreStopHook failed"))
			}
			w.state.HookEnded(action, err)
		}
	})
}

func (w *worker) runProbe(pod *corev1.Pod, action lifecycle.Action) {
	ctx, facts := w.runs[action.ContainerID].alive, w.facts(pod)
	w.background(ctx, 0, func() func() {
		result := w.site.Probe(ctx, facts, action)
		return func() {
			if event := w.state.Probed(action, result, w.now()); event != nil {
				w.announce(action.Member, *event)
			}
		}
	})
}

func (w *worker) stop(action lifecycle.Action) {
	ctx := w.runs[action.ContainerID].alive
	w.background(ctx, 0, func() func() {
		err := w.node.observed.StopContainer(ctx, action.ContainerID, action.Grace)
		return func() {
			if err != nil {
				w.announce(action.Member, warning("FailedKillPod", "error killing container %s: %v", action.Member.Name, err))
				w.background(ctx, stopRetry, func() func() { return func() { w.state.StopFailed(action) } })
			}
		}
	})
}
