package verticalscaling

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// firstWait keeps pods from being updated on the strength of one sample.
const firstWait = 2 * period

// updater brings the pods of one round to their recommended size.
type updater struct {
	*round
	policy vpa.UpdatePolicy
	ranges []*corev1.LimitRange
	// disturbed are the pods that this round has evicted or restarted.
	disturbed map[types.UID]bool
}

func (r *round) update(ctx context.Context) (err error) {
	u := updater{round: r, policy: r.autoscaler.Spec.UpdatePolicy, disturbed: map[types.UID]bool{}}
	r.pods = slices.DeleteFunc(r.pods, func(pod *corev1.Pod) bool { return !podstate.Active(pod) })
	r.timeResizes()
	if len(r.pods) == 0 || u.policy.UpdateMode == vpa.Off {
		return nil
	}
	if governor, err := r.finder.Governor(ctx, r.autoscaler.Namespace, r.pods[0]); governor == nil {
		return err
	} else if governor.UID != r.autoscaler.UID {
		r.warn("Overruled", "The pods follow %s, which came first: delete one of the two, or set its updateMode to Off", governor.Name)
		return nil
	}
	if slices.ContainsFunc(r.pods, func(pod *corev1.Pod) bool { return pod.Spec.Resources != nil }) {
		r.warn("PodLevelResources", "Pods with spec.resources are not sized: give their containers the resources instead")
	}
	provided := r.autoscaler.Status.Condition(vpa.RecommendationProvided).LastTransitionTime
	if u.policy.UpdateMode == vpa.Initial || r.now.Sub(provided.Time) < firstWait {
		return nil
	}
	if u.ranges, err = client.LimitRanges.On(r.env.Client).List(ctx, r.autoscaler.Namespace); err != nil {
		return err
	}
	for _, pod := range r.pods {
		u.updatePod(ctx, pod)
	}
	return nil
}

func (r *round) timeResizes() {
	since := map[types.UID]time.Time{}
	for _, pod := range r.pods {
		if podcondition.Resize(pod) != "" {
			since[pod.UID] = cmp.Or(r.resizingSince[pod.UID], r.now)
		}
	}
	r.resizingSince = since
}

func (u updater) updatePod(ctx context.Context, pod *corev1.Pod) {
	changes := sizing.Changes(u.autoscaler, pod, u.ranges)
	mode, needed := u.policy.UpdateMode, due(u.policy, pod, changes, u.now)
	if mode != vpa.InPlace && mode != vpa.InPlaceOrRecreate {
		if needed {
			u.evict(ctx, pod, changes)
		}
		return
	}
	if needed {
		switch err := u.resize(ctx, pod, changes); {
		case err == nil || apierrors.IsConflict(err):
		case mode == vpa.InPlaceOrRecreate && (apierrors.IsInvalid(err) || apierrors.IsNotFound(err)):
			u.evict(ctx, pod, changes)
		case apierrors.IsNotFound(err) && !u.env.Release.Enabled("InPlacePodVerticalScaling"):
			u.warn("FailedResize", "Pods cannot be resized in place: turn the InPlacePodVerticalScaling gate on, or choose another updateMode")
		case !apierrors.IsNotFound(err):
			u.warn("FailedResize", "Pod %s cannot be resized in place, and gets its size when it is replaced: %v", pod.Name, err)
		}
		return
	}
	if !stuck(podcondition.Resize(pod), u.now.Sub(u.resizingSince[pod.UID])) {
		return
	}
	if mode == vpa.InPlace {
		u.warn("FailedResize", "The resize of pod %s is %s: make room on node %s, or lower maxAllowed", pod.Name, podcondition.Resize(pod), pod.Spec.NodeName)
	} else if changes := sizing.Changes(u.autoscaler, inForce(pod), u.ranges); len(changes) > 0 {
		u.evict(ctx, pod, changes)
	}
}

func (u updater) resize(ctx context.Context, pod *corev1.Pod, changes []sizing.Change) error {
	disturbs := restarts(pod, changes)
	if disturbs && (!u.mayDisturb(ctx, pod, changes) || !u.budgetsAllowRestart(ctx, pod)) {
		return nil
	}
	resized := pod.DeepCopy()
	sizing.Apply(resized, changes)
	subresource := "resize"
	if !u.env.Release.AtLeast(32) && u.env.Release.Enabled("InPlacePodVerticalScaling") {
		subresource = ""
	}
	if _, err := client.Pods.On(u.env.Client).UpdateSubresource(ctx, subresource, resized); err != nil {
		return err
	}
	if disturbs {
		u.disturbed[pod.UID] = true
	}
	u.events.Normal(events.About(client.Pods.Resource, pod), "InPlaceResizedByVPA", "Pod was resized in place by VPA Updater.")
	return nil
}

func (u updater) evict(ctx context.Context, pod *corev1.Pod, changes []sizing.Change) {
	if !meetsRequirements(u.policy, changes) || !u.mayDisturb(ctx, pod, changes) {
		return
	}
	_, err := client.Pods.On(u.env.Client).Post(ctx, "eviction", pod.Namespace, pod.Name, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
	switch {
	case err == nil:
		u.disturbed[pod.UID] = true
		u.events.Normal(events.About(client.Pods.Resource, pod), "EvictedByVPA", "Pod was evicted by VPA Updater to apply resource recommendation.")
		u.events.Normal(u.subject(), "EvictedPod", "VPA Updater evicted Pod %s to apply resource recommendation.", pod.Name)
	case !apierrors.IsNotFound(err):
		u.warn("FailedEviction", "Pod %s keeps its size for now: %v", pod.Name, err)
	}
}
