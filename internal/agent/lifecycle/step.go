package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Verb is a kind of action. Each says how the caller reports back.
type Verb int

const (
	// RunSandbox sets up the volumes and a new sandbox. Report with ObserveSandbox or SandboxFailed.
	RunSandbox Verb = iota
	// StopSandbox ends the pod. Report with ObserveSandbox.
	StopSandbox
	// Start starts a container. Report with ObserveContainers, StartFailed, or Pulling and later PullEnded.
	Start
	// PostStart and PreStop run a hook in the background. Report with HookEnded.
	PostStart
	PreStop
	// Probe runs one check in the background. Report with Probed.
	Probe
	// Stop signals a container, and kills it after Grace. Report with ObserveContainers.
	Stop
	// Announce records an event.
	Announce
)

// Action is one thing to do. It is asked for once.
type Action struct {
	Verb        Verb
	Member      Member // zero if the action is about the whole pod
	ContainerID string

	// For RunSandbox and Start.
	Attempt int
	// For Start. Labels must be stored with the container.
	Labels          map[string]string
	Pulled, MayPull bool

	Probe ProbeKind
	Grace time.Duration
	Event Event
}

// Event is something to tell the user.
type Event struct {
	Warning         bool
	Reason, Message string
}

// Plan is the answer of one step.
type Plan struct {
	Actions []Action
	// WakeAt is when to step again if nothing else happens. Zero means never.
	WakeAt time.Time
}

// stepper holds the arguments and the result of one step.
type stepper struct {
	*State
	pod     *corev1.Pod
	members []Member
	now     time.Time
	plan    Plan
}

// Step returns what is to be done now. The caller steps again after carrying it out, until nothing is left.
func (s *State) Step(pod *corev1.Pod, now time.Time) Plan {
	st := &stepper{State: s, pod: pod, members: Members(pod), now: now}
	st.noteEnding()
	switch {
	case s.ending.begun:
		st.windDown()
	case !s.sandbox.Ready:
		st.replaceSandbox()
	default:
		st.tend()
		st.advance()
	}
	return st.plan
}

func (st *stepper) do(action Action) { st.plan.Actions = append(st.plan.Actions, action) }

func (st *stepper) announce(m Member, event Event) {
	st.do(Action{Verb: Announce, Member: m, Event: event})
}

// reached reports whether a time has come, and otherwise asks to be woken then.
func (st *stepper) reached(at time.Time) bool {
	if !at.After(st.now) {
		return true
	}
	if st.plan.WakeAt.IsZero() || at.Before(st.plan.WakeAt) {
		st.plan.WakeAt = at
	}
	return false
}

func (st *stepper) replaceSandbox() {
	if !st.reached(st.sandboxRetryAt) {
		return
	}
	action := Action{Verb: RunSandbox}
	if st.sandbox.ID != "" {
		action.Attempt = st.sandbox.Attempt + 1
	}
	st.do(action)
}

// tend looks after the containers that run.
func (st *stepper) tend() {
	for _, m := range st.members {
		c := st.container(m.Name)
		if !c.running() {
			continue
		}
		if c.current.Image != m.Image && (m.Role == Main || m.Role == Sidecar) {
			c.condemn(verdict{message: "Container " + m.Name + " definition changed, will be restarted", restart: alwaysRestart})
		}
		if c.verdict != nil {
			st.execute(m, c)
			continue
		}
		if c.postStart == hookNotBegun {
			c.postStart = hookDone
			if m.Lifecycle != nil && m.Lifecycle.PostStart != nil {
				c.postStart = hookRunning
				st.do(Action{Verb: PostStart, Member: m, ContainerID: c.current.ID})
			}
		}
		if c.postStart == hookDone {
			st.probe(m, c, Startup, Liveness, Readiness)
		}
	}
}
