package why

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// Timeline is where a pod's start-up time went.
type Timeline struct {
	Pod   string `json:"pod"`
	Spans []Span `json:"spans"`
	// Unfinished means that the pod has not become ready, so that something comes after the last span.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Span is one step of a start.
type Span struct {
	What    string    `json:"what"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	// Rough means that the API gives one of its ends only to the second.
	Rough bool `json:"rough,omitempty"`
}

// milestone ends the span that it names.
type milestone struct {
	what  string
	at    time.Time
	rough bool
}

func (in *inquiry) timelineOf(obj *object) (*Timeline, error) {
	candidates := in.podsUnder(obj, 0)
	if len(candidates) == 0 {
		return nil, fmt.Errorf("--timeline needs a pod, and the %s %s has none: ask without it to learn why", obj.GetKind(), obj.GetName())
	}
	pod := as[corev1.Pod](slices.MaxFunc(candidates, byAge))
	return &Timeline{
		Pod: pod.Name, Spans: spansOf(milestonesOf(pod, in.eventsOf(pod.Namespace, subjectOf(pod)))),
		Unfinished: !podstate.Ready(pod) && !podlife.Finished(pod),
	}, nil
}

func (in *inquiry) podsUnder(obj *object, depth int) (found []*object) {
	const deepest = 4 // owner references may form a ring
	if obj.GroupVersionKind().GroupKind() == pods {
		return []*object{obj}
	}
	if depth == deepest {
		return nil
	}
	owner := finding{inquiry: in, Finding: &Finding{Namespace: obj.GetNamespace()}, uid: obj.GetUID()}
	for _, next := range owner.owned(pods, replicaSets, jobs, deployments, statefulSets, daemonSets) {
		found = append(found, in.podsUnder(next, depth+1)...)
	}
	return found
}

func milestonesOf(pod *corev1.Pod, happened []*corev1.Event) []milestone {
	marks := []milestone{{at: pod.CreationTimestamp.Time, rough: true}}
	// mark prefers the first event with a reason to the time in the status, and reports whether there was either.
	mark := func(what string, c *container, reason string, recorded time.Time) bool {
		m := milestone{what, recorded, true}
		for _, event := range happened {
			if at, rough := firstSeen(event); event.Reason == reason && (c == nil || c.isAbout(event)) && (m.rough || at.Before(m.at)) {
				m.at, m.rough = at, rough
			}
		}
		if !m.at.IsZero() {
			marks = append(marks, m)
		}
		return !m.at.IsZero()
	}
	mark("waiting for a node", nil, "Scheduled", holdsSince(pod, corev1.PodScheduled))
	preparing := "setting up volumes and network"
	for _, c := range containersOf(pod) {
		if mark(preparing, &c, "Pulling", time.Time{}) {
			preparing = "pulling " + c.Image
		}
		mark(preparing, &c, "Pulled", time.Time{})
		preparing = "going on to the next container"
		var started, finished time.Time
		if state := c.status.State; state.Running != nil {
			started = state.Running.StartedAt.Time
		} else if state.Terminated != nil {
			started, finished = state.Terminated.StartedAt.Time, state.Terminated.FinishedAt.Time
		} else if last := c.status.LastTerminationState.Terminated; last != nil {
			started = last.StartedAt.Time
		}
		mark("starting "+c.Name, &c, "Started", started)
		if c.status.RestartCount > 0 { // the status knows only the latest run
			mark("earlier runs of "+c.Name+", and the waits after them", &c, "", started)
		}
		if c.runsOnce() {
			mark("running the init container "+c.Name, &c, "", finished)
		} else if c.init {
			preparing = "waiting for the sidecar " + c.Name
		}
	}
	mark("waiting to be ready", nil, "", holdsSince(pod, corev1.PodReady))
	return marks
}

func holdsSince(pod *corev1.Pod, conditionType corev1.PodConditionType) time.Time {
	if c := podcondition.Find(pod, conditionType); c != nil && c.Status == corev1.ConditionTrue {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}

// firstSeen finds a finer time than firstTimestamp where it can: recorders end an event's name in its nanosecond.
func firstSeen(event *corev1.Event) (at time.Time, rough bool) {
	if !event.EventTime.IsZero() {
		return event.EventTime.Time, false
	}
	nanoseconds, err := strconv.ParseInt(event.Name[strings.LastIndex(event.Name, ".")+1:], 16, 64)
	if named := time.Unix(0, nanoseconds); err == nil && named.Sub(event.FirstTimestamp.Time).Abs() < time.Second {
		return named, false
	}
	return event.FirstTimestamp.Time, true
}

// spansOf takes milestones in their logical order. A rough one is moved to its neighbour in the same second, so that
// rounding does not pass for a wait.
func spansOf(marks []milestone) (spans []Span) {
	if len(marks) > 1 && marks[1].at.Sub(marks[0].at) < time.Second {
		marks[0].at = marks[1].at
	}
	for i := 1; i < len(marks); i++ {
		from, to := marks[i-1], &marks[i]
		if to.at.Before(from.at) {
			to.at = from.at
		}
		spans = append(spans, Span{What: to.what, Start: from.at, Seconds: to.at.Sub(from.at).Seconds(), Rough: from.rough || to.rough})
	}
	return spans
}
