package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

const (
	// minGrace is what a container gets between the signal and the kill, even if hooks used up the grace period.
	minGrace = 2 * time.Second

	reasonDeadline  = "DeadlineExceeded"
	messageDeadline = "Pod was active on the node longer than the specified deadline"
)

// ending says that all of a pod's containers must stop.
type ending struct {
	begun    bool
	by       time.Time
	final    bool // false if the pod will run again when its node is back
	overdue  bool // it outlived activeDeadlineSeconds
	eviction *Eviction
}

// verdict says that one container must stop.
type verdict struct {
	message string
	grace   *int64 // in seconds; nil means the pod's
	restart restartRule
	by      time.Time
}

type restartRule int

const (
	restartByExitCode restartRule = iota
	restartAsFailure
	alwaysRestart
)

func (c *container) condemn(v verdict) {
	if c.verdict == nil {
		c.verdict = &v
	}
}

// Replace restarts a running container, whatever the restart policy.
func (s *State) Replace(name, message string) {
	if c := s.container(name); c.running() {
		c.condemn(verdict{message: message, restart: alwaysRestart})
	}
}

// Abandon ends a pod that the API server no longer has.
func (s *State) Abandon(pod *corev1.Pod, now time.Time) { s.end(now.Add(gracePeriod(pod)), true) }

// Suspend stops a pod's containers because the node is stopping. It grants no more than limit.
func (s *State) Suspend(pod *corev1.Pod, now time.Time, limit time.Duration) {
	s.end(now.Add(min(gracePeriod(pod), limit)), false)
}

// Ending reports whether the pod's containers are being stopped, or have been.
func (s *State) Ending() bool { return s.ending.begun }

// Stopped reports whether the pod has ended and holds nothing in the runtime but records.
func (s *State) Stopped() bool {
	for _, c := range s.containers {
		if c.running() {
			return false
		}
	}
	return s.ending.begun && !s.sandbox.Ready
}

// end may bring the deadline forward, but never puts it off.
func (s *State) end(by time.Time, final bool) {
	if !s.ending.begun || by.Before(s.ending.by) {
		s.ending.by = by
	}
	s.ending.begun, s.ending.final = true, s.ending.final || final
}

func gracePeriod(pod *corev1.Pod) time.Duration {
	own := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, own))
}

// seconds saturates at a century, since the API accepts counts that would overflow a Duration.
func seconds[N int32 | int64](n N) time.Duration {
	return time.Duration(min(int64(n), 100*365*24*3600)) * time.Second
}

func (st *stepper) noteEnding() {
	over := st.pod.DeletionTimestamp != nil || podlife.Finished(st.pod) || st.decided()
	if limit := st.pod.Spec.ActiveDeadlineSeconds; limit != nil && !over && !st.ending.final && st.reached(st.acceptedAt.Add(seconds(*limit))) {
		over, st.ending.overdue = true, true
		st.announce(Member{}, Event{Reason: reasonDeadline, Message: messageDeadline})
	}
	if over {
		st.end(st.now.Add(gracePeriod(st.pod)), true)
	}
}

// decided reports whether the restart policy leaves the pod nothing more to do.
func (st *stepper) decided() bool {
	never := st.pod.Spec.RestartPolicy == corev1.RestartPolicyNever
	done := true
	for _, m := range st.members {
		c := st.container(m.Name)
		over := c.exited() && !c.restarts(st.pod, m)
		switch {
		case never && c.current != nil && !st.sandbox.Ready: // a new sandbox would run containers a second time
			return true
		case m.Role == Init && over && c.current.ExitCode != 0:
			return true
		case m.Role == Main && !over:
			done = false
		}
	}
	return done
}

// windDown stops the sidecars last, in reverse order, and then the sandbox.
func (st *stepper) windDown() {
	anyRunning := false
	var sidecars []Member
	for _, m := range st.members {
		if c := st.container(m.Name); c.running() && m.Role == Sidecar {
			sidecars = append(sidecars, m)
		} else if c.running() {
			anyRunning = true
			st.stopWithPod(m, true)
		}
	}
	for _, m := range slices.Backward(sidecars) {
		st.stopWithPod(m, !anyRunning)
		anyRunning = true
	}
	if !anyRunning && st.sandbox.Ready {
		st.do(Action{Verb: StopSandbox})
	}
}

func (st *stepper) stopWithPod(m Member, itsTurn bool) {
	c := st.container(m.Name)
	if !st.ending.final && m.Role == Main && st.pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		c.interrupted = true
	}
	st.stop(m, c, "Stopping container "+m.Name, st.ending.by, itsTurn)
	st.probe(m, c, Readiness)
}

func (st *stepper) execute(m Member, c *container) {
	v := c.verdict
	if v.by.IsZero() {
		grace := gracePeriod(st.pod)
		if v.grace != nil {
			grace = seconds(*v.grace)
		}
		v.by = st.now.Add(grace)
	}
	st.stop(m, c, v.message, v.by, true)
}

// stop runs the preStop hook at once, and sends the signal when the hook is done and it is the container's turn, or
// when time is up.
func (st *stepper) stop(m Member, c *container, message string, by time.Time, itsTurn bool) {
	if c.preStop == hookNotBegun {
		c.preStop = hookDone
		st.announce(m, Event{Reason: "Killing", Message: message})
		if m.Lifecycle != nil && m.Lifecycle.PreStop != nil && by.After(st.now) {
			c.preStop = hookRunning
			st.do(Action{Verb: PreStop, Member: m, ContainerID: c.current.ID})
		}
	}
	if (c.preStop == hookRunning || !itsTurn) && !st.reached(by) {
		return
	}
	grace := max(by.Sub(st.now), minGrace)
	if killAt := st.now.Add(grace); c.killAt.IsZero() || killAt.Before(c.killAt) {
		c.killAt = killAt
		st.do(Action{Verb: Stop, Member: m, ContainerID: c.current.ID, Grace: grace})
	}
}

// StopFailed reports that the runtime could not carry out a Stop action. The next step asks for it again.
func (s *State) StopFailed(action Action) { s.container(action.Member.Name).killAt = time.Time{} }
