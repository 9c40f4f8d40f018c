package lifecycle

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Reasons for which a container waits.
const (
	ReasonPullFailed  = "ErrImagePull"
	ReasonPullBackOff = "ImagePullBackOff"
)

const (
	firstBackOff = 10 * time.Second
	maxBackOff   = 5 * time.Minute
	// A run this long forgives the crashes before it.
	stableRun = 10 * time.Minute
	// A failed pull shows for this long before it shows as a back-off.
	pullErrorShown = 2 * time.Second
	startRetry     = 10 * time.Second

	// streakLabel counts the restarts in a row that led to a container, so that its back-off outlives the agent.
	streakLabel = "restart-streak"
)

// advance starts at most one container. They start strictly in order, each after the postStart hook of the last.
func (st *stepper) advance() {
	reached := st.furthest()
	blocked := false
	for i, m := range st.members {
		c := st.container(m.Name)
		if blocked && m.Role != Ephemeral || m.Role == Init && i < reached {
			continue
		}
		if st.wanted(m, c) && st.start(m, c) {
			return
		}
		switch m.Role {
		case Init:
			blocked = !st.inSandbox(c) || !c.ready(m)
		case Sidecar:
			blocked = i >= reached && !c.started(m)
		case Main:
			blocked = i >= reached && (c.pulling || c.running() && c.postStart != hookDone)
		}
	}
}

// furthest is the index of the last member that has begun in this sandbox. Those before it have had their turn.
func (st *stepper) furthest() int {
	reached := -1
	for i, m := range st.members {
		if m.Role != Ephemeral && st.inSandbox(st.container(m.Name)) {
			reached = i
		}
	}
	return reached
}

func (s *State) inSandbox(c *container) bool {
	return c.current != nil && c.current.SandboxID == s.sandbox.ID
}

// wanted reports whether a member should get a new container, now or after a back-off.
func (st *stepper) wanted(m Member, c *container) bool {
	if c.current == nil || m.Role == Init && !st.inSandbox(c) {
		return true
	}
	return c.exited() && c.restarts(st.pod, m)
}

// restarts applies the restart policy to a container that has exited.
func (c *container) restarts(pod *corev1.Pod, m Member) bool {
	policy := pod.Spec.RestartPolicy
	switch {
	case m.Role == Ephemeral:
		return false
	case m.Role == Sidecar, c.verdict != nil && c.verdict.restart == alwaysRestart:
		return true
	case policy == corev1.RestartPolicyNever:
		return false
	}
	failed := c.current.ExitCode != 0 || c.verdict != nil && c.verdict.restart == restartAsFailure
	return failed || m.Role == Main && policy != corev1.RestartPolicyOnFailure
}

// start reports whether it asked for a start.
func (st *stepper) start(m Member, c *container) bool {
	if c.hindrance.reason != "" && c.hindrance.image != m.Image {
		c.hindrance, c.pullFailures, c.pullAfter = hindrance{}, 0, time.Time{}
	}
	if c.pulling || !st.reached(c.hindrance.retryAt) {
		return false
	}
	action := Action{Verb: Start, Member: m, Pulled: c.pulled == m.Image, MayPull: !c.pullAfter.After(st.now)}
	if c.current != nil {
		if !st.reached(c.current.FinishedAt.Add(c.backOff(m, st.maxBackOff))) {
			if !c.backOffNoted {
				c.backOffNoted = true
				st.announce(m, Event{true, "BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", m.Name, Describe(st.pod))})
			}
			return false
		}
		action.Attempt = c.current.Attempt + 1
		action.Labels = map[string]string{streakLabel: strconv.Itoa(c.streak(m) + 1)}
	}
	st.do(action)
	return true
}

func (c *container) streak(m Member) int {
	last := c.current
	stable := !last.StartedAt.IsZero() && last.FinishedAt.Sub(last.StartedAt) >= stableRun
	if stable || last.Image != m.Image || c.verdict != nil && c.verdict.restart == alwaysRestart {
		return 0
	}
	streak, _ := strconv.Atoi(last.Labels[streakLabel])
	return streak
}

// backOff is how long after its exit a container is restarted. The first restart is immediate.
func (c *container) backOff(m Member, limit time.Duration) time.Duration {
	if streak := c.streak(m); streak > 0 {
		return doubling(firstBackOff, limit, streak)
	}
	return 0
}

// StartFailed reports that a Start action made no container.
func (s *State) StartFailed(m Member, reason, message string, now time.Time) {
	c := s.container(m.Name)
	retryAt := now.Add(startRetry)
	if reason == ReasonPullBackOff {
		if c.pullAfter.Before(retryAt) {
			retryAt = c.pullAfter
		}
		if c.hindrance.reason == ReasonPullBackOff {
			message = c.hindrance.message
		} else {
			message += ": " + c.hindrance.reason + ": " + c.hindrance.message
		}
	}
	c.pulled = ""
	c.hindrance = hindrance{reason: reason, message: message, image: m.Image, retryAt: retryAt}
}

// Pulling reports that a Start action has begun to fetch the image instead.
func (s *State) Pulling(m Member) { s.container(m.Name).pulling = true }

// PullEnded reports how that went.
func (s *State) PullEnded(m Member, err error, now time.Time) {
	c := s.container(m.Name)
	c.pulling = false
	if err == nil {
		c.pulled, c.hindrance = m.Image, hindrance{}
		return
	}
	c.pullFailures++
	c.pullAfter = now.Add(doubling(firstBackOff, maxBackOff, c.pullFailures))
	c.hindrance = hindrance{reason: ReasonPullFailed, message: err.Error(), image: m.Image, retryAt: now.Add(pullErrorShown)}
}
