package lifecycle

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// ProbeKind says which of a container's probes is meant.
type ProbeKind int

const (
	Startup ProbeKind = iota
	Liveness
	Readiness
	probeKinds
)

// firstEagerRetry begins the extra checks of a container that is not up yet. They spare it a whole period's wait
// when it needed a few milliseconds more, and count only if they pass.
const firstEagerRetry = 50 * time.Millisecond

func (k ProbeKind) String() string { return [...]string{"Startup", "Liveness", "Readiness"}[k] }

// Of returns the container's probe of this kind, or nil.
func (k ProbeKind) Of(c *corev1.Container) *corev1.Probe {
	return [...]*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe}[k]
}

type probeState struct {
	passing             bool
	successes, failures int32 // in a row

	due, tick  time.Time // of the next check, and of the next regular one
	eagerDelay time.Duration
	underway   bool
	regular    bool // whether the check under way is a regular one
	resting    bool
}

// ProbeResult is the outcome of one check.
type ProbeResult struct {
	Err error // nil if it passed
	// Void means that the check could not be made, for the reason in Err. It counts neither way.
	Void bool
	// Lasting means that a pass will hold until Reprobe is called, so further checks are pointless.
	Lasting bool
}

func (st *stepper) probe(m Member, c *container, kinds ...ProbeKind) {
	for _, kind := range kinds {
		spec, p := kind.Of(m.Container), &c.probes[kind]
		if spec == nil || p.underway || p.resting || c.started(m) == (kind == Startup) {
			continue
		}
		if p.tick.IsZero() {
			p.begin(kind, spec, c.current.StartedAt)
		}
		if !st.reached(p.due) {
			continue
		}
		p.underway, p.regular = true, !p.tick.After(st.now)
		if p.regular {
			p.tick = st.now.Add(period(spec))
		}
		st.do(Action{Verb: Probe, Member: m, ContainerID: c.current.ID, Probe: kind})
	}
}

func period(spec *corev1.Probe) time.Duration { return seconds(max(spec.PeriodSeconds, 1)) }

func (p *probeState) begin(kind ProbeKind, spec *corev1.Probe, startedAt time.Time) {
	delay, firstPeriod := seconds(spec.InitialDelaySeconds), period(spec)
	if kind == Readiness {
		firstPeriod = time.Second
	}
	p.due, p.tick = startedAt.Add(delay), startedAt.Add(max(delay, firstPeriod))
	if kind == Liveness {
		p.due = p.tick
	} else if !p.passing {
		p.eagerDelay = firstEagerRetry
	}
}

// Probed reports the outcome of a Probe action. It returns the event to record, if any.
func (s *State) Probed(action Action, result ProbeResult, now time.Time) *Event {
	c := s.container(action.Member.Name)
	if !c.running() || c.current.ID != action.ContainerID {
		return nil
	}
	kind := action.Probe
	spec, p := kind.Of(action.Member.Container), &c.probes[kind]
	p.underway, p.due = false, p.tick
	if result.Err == nil {
		p.successes, p.failures, p.eagerDelay = p.successes+1, 0, 0
		p.passing = p.passing || p.successes >= spec.SuccessThreshold
		p.resting = p.passing && result.Lasting
		return nil
	}
	if p.eagerDelay > 0 && p.eagerDelay < period(spec) {
		if eager := now.Add(p.eagerDelay); eager.Before(p.due) {
			p.due = eager
		}
		p.eagerDelay *= 2
	}
	if !p.regular {
		return nil
	}
	if result.Void {
		return &Event{true, "Unhealthy", fmt.Sprintf("%s probe errored: %v", kind, result.Err)}
	}
	if p.successes, p.failures = 0, p.failures+1; p.failures >= spec.FailureThreshold {
		p.passing = false
		if kind != Readiness {
			message := fmt.Sprintf("Container %s failed %s probe, will be restarted", action.Member.Name, strings.ToLower(kind.String()))
			if action.Member.Role == Sidecar {
				message = fmt.Sprintf("Init container %s failed %s probe", action.Member.Name, strings.ToLower(kind.String()))
			}
			c.condemn(verdict{message: message, grace: spec.TerminationGracePeriodSeconds, restart: restartAsFailure})
		}
	}
	return &Event{true, "Unhealthy", fmt.Sprintf("%s probe failed: %v", kind, result.Err)}
}

// Reprobe resumes the probes that rested on a lasting result.
func (s *State) Reprobe() {
	for _, c := range s.containers {
		for i := range c.probes {
			c.probes[i].resting = false
		}
	}
}
