package scheduler

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// binding is a decision on its way to the API server.
type binding struct {
	pod      *scheduling.Pod // with its node's name
	profile  *profile
	reserved []*plugin   // owed a Release; the loop's
	over     atomic.Bool // nothing more is to be written

	// The rest belongs to the bind workers.
	passed       int // the pre-binders that have agreed
	waitingSince time.Time
}

// reserve counts a pod as placed, and leaves the rest to the bind workers.
func (s *scheduler) reserve(ctx context.Context, c *candidate, node *scheduling.Node) error {
	b := &binding{pod: view.On(c.pod, node.Name), profile: c.profile}
	for _, p := range c.profile.at[reserve] {
		if err := s.shield(func() error { return p.impl.(scheduling.Reserver).Reserve(ctx, b.pod, node) }); err != nil {
			s.settle(ctx, b, false)
			return fmt.Errorf("running Reserve plugin %q: %w", p.name, err)
		}
		b.reserved = append(b.reserved, p)
	}
	c.binding, c.victims = b, nil
	s.place(ctx, b.pod)
	s.nominate(ctx, c, "")
	s.binds.Add(b)
	return nil
}

// settle ends a binding: the pod has been seen bound, or is gone, or its binding has failed.
func (s *scheduler) settle(ctx context.Context, b *binding, bound bool) {
	b.over.Store(true)
	delete(s.waitingBinds, b)
	for _, p := range slices.Backward(b.reserved) {
		_ = s.shield(func() error { // a panic is logged, and there is nothing to undo
			p.impl.(scheduling.Reserver).Release(ctx, b.pod, bound)
			return nil
		})
	}
	b.reserved = nil
}

// bind runs outside the loop. A binding that must wait holds no worker: a change or its deadline brings it back.
func (s *scheduler) bind(ctx context.Context, b *binding) error {
	if b.over.Load() {
		return nil
	}
	ready, err := s.preBind(ctx, b)
	if err == nil && (!ready || b.over.Load()) {
		return nil
	}
	b.over.Store(true)
	if err == nil {
		err = s.writeBinding(ctx, b)
	}
	if err != nil {
		s.send(func(ctx context.Context) { s.bindFailed(ctx, b, err) })
	}
	return nil
}

func (s *scheduler) preBind(ctx context.Context, b *binding) (ready bool, err error) {
	for _, p := range b.profile.at[preBind][b.passed:] {
		var patience time.Duration
		err := s.shield(func() (err error) {
			patience, err = p.impl.(scheduling.PreBinder).PreBind(ctx, b.pod)
			return err
		})
		if err == nil && patience > 0 {
			if err = s.wait(b, patience); err == nil {
				return false, nil
			}
		}
		if err != nil {
			return false, fmt.Errorf("running PreBind plugin %q: %w", p.name, err)
		}
		b.passed, b.waitingSince = b.passed+1, time.Time{}
	}
	return true, nil
}

func (s *scheduler) wait(b *binding, patience time.Duration) error {
	now := s.Clock.Now()
	if b.waitingSince.IsZero() {
		b.waitingSince = now
		s.send(func(context.Context) {
			if !b.over.Load() {
				s.waitingBinds[b] = struct{}{}
				s.binds.Add(b) // for the changes that came before this message
			}
		})
	}
	deadline := b.waitingSince.Add(patience)
	if !now.Before(deadline) {
		return fmt.Errorf("timed out after %s", patience)
	}
	s.binds.AddAt(b, deadline)
	return nil
}

func (s *scheduler) writeBinding(ctx context.Context, b *binding) error {
	pod := b.pod
	_, err := client.Pods.On(s.Client).Post(ctx, "binding", pod.Namespace, pod.Name, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: pod.Spec.NodeName},
	})
	if err != nil {
		return fmt.Errorf("running Bind plugin %q: %w", defaultBinder, err)
	}
	b.profile.events.Normal(events.About(client.Pods.Resource, pod), "Scheduled",
		"Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, pod.Spec.NodeName)
	return nil
}

// bindFailed does nothing for a pod that has since been deleted, or bound after all.
func (s *scheduler) bindFailed(ctx context.Context, b *binding, err error) {
	c := s.pending.all[b.pod.UID]
	if c == nil || c.binding != b {
		return
	}
	s.settle(ctx, b, false)
	c.binding = nil
	s.unplace(ctx, b.pod.UID)
	s.failed(c, err)
}
