package scheduler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// consider takes a candidate whose turn has come to its next state.
func (s *scheduler) consider(ctx context.Context, c *candidate) {
	if !s.stillWorthTrying(ctx, c) {
		s.pending.move(c, parked)
		return
	}
	c.objectors = nil
	s.current = &attempt{scheduler: s, candidate: c}
	err := s.shield(func() error { return s.current.run(ctx) })
	s.current = nil
	if err != nil {
		s.failed(c, err)
	}
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.watchFor(ctx, a.pod.Pod); err != nil {
		return err
	}
	for _, p := range a.profile.at[preEnqueue] {
		if !p.impl.(scheduling.Gate).Ready(ctx, a.pod) {
			a.objectors = []*plugin{p}
			a.pending.move(a.candidate, parked)
			return nil
		}
	}
	if len(a.view.Nodes()) == 0 {
		a.nominate(ctx, a.candidate, "")
		a.rejected(a.candidate, "no nodes available to schedule pods")
		return nil
	}
	feasible, err := a.search(ctx)
	if err != nil {
		return err
	}
	if len(feasible) == 0 {
		return a.lastResort(ctx)
	}
	node, err := a.best(ctx, feasible)
	if err != nil {
		return err
	}
	return a.reserve(ctx, a.candidate, node)
}

// lastResort lets the post-filters try to make room, and tells the user how things stand.
func (a *attempt) lastResort(ctx context.Context) error {
	rejections := a.rejections()
	message := rejections.String()
	if a.everywhere != nil {
		message = fmt.Sprintf("0/%d nodes are available: %s.", len(a.view.Nodes()), a.everywhere)
	}
	var nominated string
	var excuses []string
	for _, p := range a.profile.at[postFilter] {
		node, err := p.impl.(scheduling.PostFilter).PostFilter(ctx, a.pod, a.view.Nodes(), rejections)
		if err == nil {
			nominated, excuses = node, nil
			break
		}
		if _, ok := errors.AsType[*scheduling.Rejection](err); !ok {
			return fmt.Errorf("running PostFilter plugin %q: %w", p.name, err)
		}
		if excuse := err.Error(); excuse != "" {
			excuses = append(excuses, excuse)
		}
		if node != "" {
			nominated = node
		}
	}
	if excuses != nil {
		message += " " + strings.Join(excuses, ", ")
	}
	a.nominate(ctx, a.candidate, nominated)
	a.rejected(a.candidate, message)
	return nil
}

// rejected parks a pod that fits nowhere.
func (s *scheduler) rejected(c *candidate, message string) {
	c.failures++
	c.rejectedAt = time.Now()
	s.pending.move(c, parked)
	s.pending.sendToBack(c)
	s.reporter.report(c, corev1.PodReasonUnschedulable, message)
}

// failed has a pod tried again later, after an error that no change in the cluster need cure.
func (s *scheduler) failed(c *candidate, err error) {
	c.failures++
	s.backOff(c, time.Now())
	s.pending.sendToBack(c)
	s.reporter.report(c, corev1.PodReasonSchedulerError, err.Error())
}
