// Package lifecycle decides what happens next to a pod on a node, and what its status is. It does no I/O and reads
// no clock: the caller tells a State what it sees, asks it for the next Step, carries that out and reports back.
package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	reasonLost = "ContainerStatusUnknown"
	codeLost   = 137

	codeInterrupted    = 255
	messageInterrupted = "The container exited with 0 after it was told that the node is shutting down, so its work may be unfinished"
)

// State is what a node knows about one pod.
type State struct {
	acceptedAt time.Time
	maxBackOff time.Duration // between restarts
	containers map[string]*container

	sandbox         runtime.Sandbox // zero before the first
	sandboxFailures int
	sandboxRetryAt  time.Time
	podIPs          []string // outlive the sandbox, for the status

	ending ending
}

// container is the history of one member.
type container struct {
	current, previous *runtime.Container
	run               // of current

	pulling      bool
	pulled       string // the image that was fetched for the next start
	pullFailures int
	pullAfter    time.Time
	hindrance    hindrance
}

// run is what has happened to one container since it started.
type run struct {
	postStart, preStop hookState
	hookError          string
	probes             [probeKinds]probeState

	verdict      *verdict  // set if it must stop although the pod goes on
	killAt       time.Time // set once it was told to stop
	interrupted  bool      // by its node's shutdown, before it could finish its work
	backOffNoted bool
}

type hookState int

const (
	hookNotBegun hookState = iota
	hookRunning
	hookDone
)

// hindrance is why the last try to start a container failed.
type hindrance struct {
	reason, message string
	image           string // a new image deserves a new try at once
	retryAt         time.Time
}

// New returns the state of a pod that the node has accepted. What the pod's status says about earlier runs is
// kept, so restart counts outlive the agent and the runtime's own records.
func New(pod *corev1.Pod, now time.Time) *State {
	s := &State{acceptedAt: now, maxBackOff: maxBackOff, containers: map[string]*container{}}
	if pod.Status.StartTime != nil {
		s.acceptedAt = pod.Status.StartTime.Time
	}
	for _, ip := range pod.Status.PodIPs {
		s.podIPs = append(s.podIPs, ip.IP)
	}
	for _, status := range Statuses(pod) {
		s.container(status.Name).recall(status)
	}
	return s
}

func (s *State) container(name string) *container {
	c := s.containers[name]
	if c == nil {
		c = &container{}
		s.containers[name] = c
	}
	return c
}

func (c *container) recall(status corev1.ContainerStatus) {
	c.current, c.previous = Recall(status)
	if status.State.Running != nil {
		c.postStart = hookDone
		c.probes[Startup].passing = status.Started != nil && *status.Started
		c.probes[Readiness].passing = status.Ready
	}
}

// LimitBackOff sets the longest wait before a container is restarted.
func (s *State) LimitBackOff(limit time.Duration) { s.maxBackOff = limit }

// Sandbox returns the pod's latest sandbox, which is zero if it has had none.
func (s *State) Sandbox() runtime.Sandbox { return s.sandbox }

// Running returns the ID of a member's container, if it runs.
func (s *State) Running(name string) (id string, running bool) {
	if c := s.container(name); c.running() {
		return c.current.ID, true
	}
	return "", false
}

// ObserveSandbox takes the runtime's word about the pod's latest sandbox.
func (s *State) ObserveSandbox(sandbox runtime.Sandbox) {
	s.sandbox = sandbox
	if sandbox.Ready {
		s.podIPs, s.sandboxFailures = sandbox.IPs, 0
	}
}

// ObserveContainers takes the runtime's list of that sandbox's containers, oldest first. One that was running and
// is not in the list counts as killed.
func (s *State) ObserveContainers(listed []runtime.Container, now time.Time) {
	for _, c := range s.containers {
		if c.running() && !slices.ContainsFunc(listed, func(l runtime.Container) bool { return l.ID == c.current.ID }) {
			lost := *c.current
			lost.Running, lost.FinishedAt, lost.ExitCode = false, now, codeLost
			lost.Reason, lost.Message = reasonLost, "The container could not be located when the pod was deleted.  The container used to be Running"
			c.current = &lost
		}
	}
	for _, seen := range listed {
		switch c := s.container(seen.Name); {
		case c.current != nil && c.current.ID == seen.ID:
			if c.interrupted && !seen.Running && seen.ExitCode == 0 {
				seen.ExitCode, seen.Reason, seen.Message = codeInterrupted, runtime.ReasonUnknown, messageInterrupted
			}
			c.current = &seen
		case c.current == nil || seen.Attempt >= c.current.Attempt:
			*c = container{current: &seen, previous: c.current}
		}
	}
}

// SandboxFailed reports that a RunSandbox action failed.
func (s *State) SandboxFailed(now time.Time) {
	s.sandboxFailures++
	s.sandboxRetryAt = now.Add(doubling(500*time.Millisecond, 2*time.Minute, s.sandboxFailures))
}

// Retry ends the waits of whatever lacked an object that may now exist. Back-offs after crashes and failed pulls stay.
func (s *State) Retry() {
	s.sandboxRetryAt = time.Time{}
	for _, c := range s.containers {
		c.hindrance.retryAt = time.Time{}
	}
}

// HookEnded reports the end of a PostStart or PreStop action.
func (s *State) HookEnded(action Action, err error) {
	c := s.container(action.Member.Name)
	switch {
	case c.current == nil || c.current.ID != action.ContainerID:
	case action.Verb == PreStop:
		c.preStop = hookDone
	case err != nil:
		c.postStart, c.hookError = hookDone, err.Error()
		c.condemn(verdict{message: "FailedPostStartHook"})
	default:
		c.postStart = hookDone
	}
}

func (c *container) running() bool { return c.current != nil && c.current.Running }
func (c *container) exited() bool  { return c.current != nil && !c.current.Running }

// started reports whether the containers after a sidecar may begin.
func (c *container) started(m Member) bool {
	return c.running() && c.postStart == hookDone && c.hookError == "" && (m.StartupProbe == nil || c.probes[Startup].passing)
}

func (c *container) ready(m Member) bool {
	switch m.Role {
	case Init:
		return c.exited() && c.current.ExitCode == 0
	case Ephemeral:
		return false
	}
	return c.started(m) && (m.ReadinessProbe == nil || c.probes[Readiness].passing)
}

// doubling is the delay after the nth failure in a row.
func doubling(first, limit time.Duration, n int) time.Duration {
	return min(first<<min(n-1, 16), limit)
}
