package scheduler

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// maxCauses bounds what a candidate remembers. With more causes than this, it is simply tried.
const maxCauses = 8

// backoff spaces a pod's attempts after errors.
type backoff struct {
	first, longest time.Duration
	// afterRejections also spaces the attempts of pods that did not fit. Hints make that needless, so it is on only
	// if they are off, or the configuration asks for a back-off.
	afterRejections bool
}

func (b backoff) after(failures int) time.Duration {
	delay := b.first
	for ; failures > 1 && delay < b.longest; failures-- {
		delay *= 2
	}
	return min(delay, b.longest)
}

// announce wakes the pods and the bindings that a change may help.
func (s *scheduler) announce(ctx context.Context, change scheduling.Change) {
	for c := range s.pending.doubtful {
		switch {
		case !s.mayHelp(ctx, c, change):
		case len(c.causes) < maxCauses:
			c.causes = append(c.causes, change)
		default:
			s.pending.activate(c)
		}
	}
	for c := range s.pending.parked {
		switch {
		case !s.mayHelp(ctx, c, change):
		case s.backoff.afterRejections && c.failures > 0:
			s.backOff(c, c.rejectedAt)
		default:
			s.pending.activate(c, change)
		}
	}
	for b := range s.waitingBinds {
		if s.anyHint(ctx, b.profile.at[preBind], b.pod, change) {
			s.binds.Add(b)
		}
	}
}

func (s *scheduler) mayHelp(ctx context.Context, c *candidate, change scheduling.Change) bool {
	oldNode, node, aboutNode := scheduling.Changed[*corev1.Node](change)
	oldPod, pod, _ := scheduling.Changed[*corev1.Pod](change)
	switch {
	case oldPod != nil && oldPod.UID == c.pod.UID: // the end of its own nomination
		return false
	case aboutNode && len(c.objectors) == 0: // there were no nodes
		return true
	// A preemptor must look again whenever its node changes, also if its room has gone to another.
	case oldNode != nil && node == nil && oldNode.Name == c.nominated, oldPod != nil && pod == nil && oldPod.Spec.NodeName == c.nominated:
		return true
	}
	return s.anyHint(ctx, c.objectors, c.pod, change)
}

func (s *scheduler) anyHint(ctx context.Context, plugins []*plugin, pod *scheduling.Pod, change scheduling.Change) bool {
	if !s.hinting {
		return len(plugins) > 0
	}
	relevant := true // also if a hint panics
	_ = s.shield(func() error {
		relevant = slices.ContainsFunc(plugins, func(p *plugin) bool { return p.hinter == nil || p.hinter.Hint(ctx, pod, change) })
		return nil
	})
	return relevant
}

// stillWorthTrying is false if the room that woke a candidate has gone to one ahead of it.
func (s *scheduler) stillWorthTrying(ctx context.Context, c *candidate) bool {
	return c.causes == nil || slices.ContainsFunc(c.causes, func(change scheduling.Change) bool { return s.mayHelp(ctx, c, change) })
}

// backOff makes a candidate due once the delay that its failures have earned has passed since a time.
func (s *scheduler) backOff(c *candidate, since time.Time) {
	s.pending.move(c, backingOff)
	s.retries.AddAt(c.pod.UID, since.Add(s.backoff.after(c.failures)))
}

func (s *scheduler) endBackoff(_ context.Context, uid types.UID) error {
	s.send(func(context.Context) {
		if c := s.pending.all[uid]; c != nil && c.state == backingOff {
			s.pending.activate(c)
		}
	})
	return nil
}

// nominate keeps room for a candidate on a node, or on none for "". Room that it gives up is announced.
func (s *scheduler) nominate(ctx context.Context, c *candidate, node string) {
	previous := c.nominated
	if previous == node {
		return
	}
	if c.nominated = node; node != "" {
		s.nominees[node] = append(s.nominees[node], c)
	}
	if previous == "" {
		return
	}
	s.nominees[previous] = slices.DeleteFunc(s.nominees[previous], func(other *candidate) bool { return other == c })
	if len(s.nominees[previous]) == 0 {
		delete(s.nominees, previous)
	}
	s.announce(ctx, scheduling.Change{Old: view.On(c.pod, previous).Pod})
}
