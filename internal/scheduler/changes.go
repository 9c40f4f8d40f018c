package scheduler

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

func (s *scheduler) subscribe(ctx context.Context) error {
	return errors.Join(
		client.Nodes.On(s.Client).Subscribe(ctx, func(old, node *corev1.Node) {
			s.send(func(ctx context.Context) { s.nodeChanged(ctx, old, node) })
		}),
		client.Pods.On(s.Client).Subscribe(ctx, func(old, pod *corev1.Pod) {
			s.send(func(ctx context.Context) { s.podChanged(ctx, old, pod) })
		}),
		client.Namespaces.On(s.Client).Subscribe(ctx, func(old, namespace *corev1.Namespace) {
			if old != nil && namespace != nil && !maps.Equal(old.Labels, namespace.Labels) {
				s.announceSoon(scheduling.Change{Old: old, New: namespace})
			}
		}),
	)
}

// watchFor puts off watching storage and devices until a pod has a claim, since many clusters never see one.
func (s *scheduler) watchFor(ctx context.Context, pod *corev1.Pod) error {
	var needed []client.Resource
	if len(view.ClaimsOf(pod)) > 0 {
		needed = []client.Resource{
			client.PersistentVolumeClaims.Resource, client.PersistentVolumes.Resource, client.StorageClasses.Resource,
			client.CSINodes.Resource, client.CSIDrivers.Resource, client.CSIStorageCapacities.Resource, client.VolumeAttachments.Resource,
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		needed = append(needed, client.ResourceClaims.Resource, client.ResourceSlices.Resource, client.DeviceClasses.Resource)
	}
	for _, resource := range needed {
		if s.watched[resource] {
			continue
		}
		var live atomic.Bool // what is there already is no news to a pod that has yet to look
		err := s.Client.Subscribe(ctx, resource, func(old, current client.Object) {
			if live.Load() {
				s.announceSoon(scheduling.Change{Old: old, New: current})
			}
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		live.Store(true)
		s.watched[resource] = true
	}
	return nil
}

// announceSoon is announce from outside the loop.
func (s *scheduler) announceSoon(change scheduling.Change) {
	s.send(func(ctx context.Context) { s.announce(ctx, change) })
}

func (s *scheduler) nodeChanged(ctx context.Context, old, node *corev1.Node) {
	if node == nil {
		s.view.RemoveNode(old.Name)
		s.announce(ctx, scheduling.Change{Old: old})
		return
	}
	s.view.SetNode(node)
	switch {
	case old == nil:
		s.announce(ctx, scheduling.Change{New: node})
	case !maps.Equal(old.Labels, node.Labels), !maps.Equal(old.Annotations, node.Annotations),
		!equality.Semantic.DeepEqual(old.Spec, node.Spec), !equality.Semantic.DeepEqual(old.Status.Allocatable, node.Status.Allocatable):
		s.announce(ctx, scheduling.Change{Old: old, New: node})
	}
}

func (s *scheduler) podChanged(ctx context.Context, old, pod *corev1.Pod) {
	if old != nil && (pod == nil || pod.UID != old.UID) {
		s.forget(ctx, old.UID)
	}
	switch {
	case pod == nil:
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		s.forget(ctx, pod.UID)
	case pod.Spec.NodeName != "":
		s.dropCandidate(ctx, pod.UID, true)
		s.place(ctx, s.measurer.Pod(pod))
	case pod.DeletionTimestamp != nil:
		s.forget(ctx, pod.UID)
	case s.profiles[pod.Spec.SchedulerName] != nil:
		s.unboundPodChanged(ctx, pod)
	}
}

func (s *scheduler) unboundPodChanged(ctx context.Context, pod *corev1.Pod) {
	c := s.pending.all[pod.UID]
	if c == nil {
		c = &candidate{pod: s.measurer.Pod(pod), profile: s.profiles[pod.Spec.SchedulerName]}
		s.pending.add(c)
		s.nominate(ctx, c, pod.Status.NominatedNodeName) // set if a preemption began before a restart
		return
	}
	old := c.pod
	c.pod = s.measurer.Pod(pod)
	if (c.state == parked || c.state == due) &&
		(!maps.Equal(old.Labels, pod.Labels) || !maps.Equal(old.Annotations, pod.Annotations) || !equality.Semantic.DeepEqual(old.Spec, pod.Spec) ||
			!equality.Semantic.DeepEqual(old.Status.ResourceClaimStatuses, pod.Status.ResourceClaimStatuses)) {
		s.pending.activate(c)
	}
}

func (s *scheduler) forget(ctx context.Context, uid types.UID) {
	s.dropCandidate(ctx, uid, false)
	s.unplace(ctx, uid)
}

func (s *scheduler) dropCandidate(ctx context.Context, uid types.UID, bound bool) {
	c := s.pending.all[uid]
	if c == nil {
		return
	}
	s.pending.remove(c)
	s.nominate(ctx, c, "")
	if c.binding != nil {
		s.settle(ctx, c.binding, bound)
	}
}

// place puts a pod in the view, and announces that if it is news to any plugin.
func (s *scheduler) place(ctx context.Context, pod *scheduling.Pod) {
	old := s.view.Pod(pod.UID)
	if old != nil && old.Spec.NodeName != pod.Spec.NodeName { // someone else has bound it, elsewhere
		s.unplace(ctx, pod.UID)
		old = nil
	}
	s.view.Place(pod)
	switch {
	case old == nil:
		s.announce(ctx, scheduling.Change{New: pod.Pod})
	case !maps.Equal(old.Labels, pod.Labels), (old.DeletionTimestamp == nil) != (pod.DeletionTimestamp == nil), !reflect.DeepEqual(old.Requests, pod.Requests):
		s.announce(ctx, scheduling.Change{Old: old.Pod, New: pod.Pod})
	}
}

func (s *scheduler) unplace(ctx context.Context, uid types.UID) {
	if old := s.view.Pod(uid); old != nil {
		s.view.Remove(uid)
		s.announce(ctx, scheduling.Change{Old: old.Pod})
	}
}
