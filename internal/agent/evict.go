package agent

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	leastGrace     = time.Second
	unlimitedGrace = time.Duration(math.MaxInt64)
	// cleanUpPatience is how long a pod that is stuck can hold up the relief of its node.
	cleanUpPatience = 30 * time.Second
)

// evict ends a pod and removes its files. It reports whether that was done in good time.
func (n *node) evict(ctx context.Context, pod *corev1.Pod, verdict lifecycle.Eviction) bool {
	n.mu.Lock()
	w := n.workers[pod.UID]
	n.mu.Unlock()
	if w == nil {
		return false
	}
	verdict.MaxGrace = max(verdict.MaxGrace, leastGrace)
	w.post(func() {
		if w.stage == active && w.state != nil && w.state.Evict(w.pod, verdict, w.now()) {
			w.announce(lifecycle.Member{}, warning(verdict.Reason, "%s", verdict.Message))
		}
	})
	grace := time.Duration(min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), math.MaxInt32)) * time.Second
	return closesWithin(ctx, w.vacated, min(grace, verdict.MaxGrace)+cleanUpPatience) && closesWithin(ctx, w.shedSoon(ctx), cleanUpPatience)
}

func closesWithin(ctx context.Context, done <-chan struct{}, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// shedAll removes what is left of the node's dead containers.
func (n *node) shedAll(ctx context.Context) {
	n.mu.Lock()
	workers := slices.Collect(maps.Values(n.workers))
	n.mu.Unlock()
	var pending []<-chan struct{}
	for _, w := range workers {
		pending = append(pending, w.shedSoon(ctx))
	}
	deadline := time.Now().Add(cleanUpPatience)
	for _, done := range pending {
		closesWithin(ctx, done, time.Until(deadline))
	}
}

// shedSoon returns a channel that is closed once the worker has run shed.
func (w *worker) shedSoon(ctx context.Context) <-chan struct{} {
	done := make(chan struct{})
	w.post(func() {
		defer close(done)
		if err := w.shed(ctx); err != nil && ctx.Err() == nil {
			w.node.agent.Log.Warn("cannot remove the files of dead containers", "pod", lifecycle.Describe(w.pod), "error", err)
		}
	})
	return done
}

// shed removes all files of a pod that has finished, and of any other the runs before each container's latest.
func (w *worker) shed(ctx context.Context) error {
	if w.stage == vacated && podlife.Finished(w.pod) {
		return w.site.Demolish()
	}
	if w.stage != active || w.state == nil || w.state.Sandbox().ID == "" {
		return nil
	}
	listed, err := w.node.runtime.ListContainers(ctx, w.state.Sandbox().ID)
	for _, c := range listed {
		if slices.ContainsFunc(listed, func(later runtime.Container) bool { return later.Name == c.Name && later.Attempt > c.Attempt }) {
			err = errors.Join(err, w.node.observed.RemoveContainer(ctx, c.ID), w.site.Forget(c.Name, c.Attempt+1))
			delete(w.runs, c.ID)
		}
	}
	return err
}
