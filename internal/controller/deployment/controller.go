// Package deployment rolls a Deployment out by creating and scaling ReplicaSets.
package deployment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// Definition is the Deployment controller.
var Definition = controller.Definition{
	Name: "deployment-controller", Aliases: []string{"deployment"}, ServiceAccount: "deployment-controller", Start: start,
}

type reconciler struct {
	env    controller.Env
	sets   client.Typed[*appsv1.ReplicaSet]
	events *events.Recorder
	loop   *controller.Loop[*appsv1.Deployment]
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, sets: client.ReplicaSets.On(env.Client), events: env.Recorder("deployment-controller")}
	r.loop = controller.NewLoop(env, client.Deployments, r.sync)
	selector := func(d *appsv1.Deployment) labels.Selector { return controller.Selector(d.Spec.Selector) }
	return errors.Join(
		r.sets.Subscribe(ctx, ownership.Waker[*appsv1.ReplicaSet](ctx, r.loop, selector)),
		client.Pods.On(env.Client).Subscribe(ctx, func(old, current *corev1.Pod) { r.podChanged(ctx, old, current) }),
		r.loop.Start(ctx),
	)
}

// podChanged wakes a Deployment that may be waiting for its old pods to stop.
func (r *reconciler) podChanged(ctx context.Context, old, current *corev1.Pod) {
	if old == nil || podlife.Finished(old) || current != nil && !podlife.Finished(current) && len(current.OwnerReferences) >= len(old.OwnerReferences) {
		return
	}
	setKey, ok := ownership.ControllerKey(old, client.ReplicaSets.Resource)
	if !ok {
		return
	}
	if set, err := r.sets.Get(ctx, setKey.Namespace, setKey.Name); err == nil && size(set) == 0 {
		if key, ok := ownership.ControllerKey(set, client.Deployments.Resource); ok {
			r.loop.Add(key)
		}
	}
}

func (r *reconciler) sync(ctx context.Context, d *appsv1.Deployment) (time.Time, error) {
	matches := ownership.Matching[*appsv1.ReplicaSet](controller.Selector(d.Spec.Selector))
	sets, err := ownership.Claim(ctx, r.env.Client, client.ReplicaSets, ownership.Of(client.Deployments, d), matches)
	if err != nil {
		return time.Time{}, err
	}
	plan := newRollout(d, sets, r.env.Now())
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		if plan.oldPodsRun, err = r.anyPodRuns(ctx, plan.old); err != nil {
			return time.Time{}, err
		}
	}
	plan.step()
	for _, set := range plan.all() {
		if err := r.write(ctx, plan, set); err != nil {
			return time.Time{}, err
		}
	}
	for _, set := range plan.expired() {
		if err := controller.Delete(ctx, r.env.Client, client.ReplicaSets.Resource, set); err != nil {
			return time.Time{}, err
		}
	}
	return plan.deadline(), r.writeStatus(ctx, d, plan.revision(), plan.status)
}

func (r *reconciler) anyPodRuns(ctx context.Context, sets []*member) (bool, error) {
	for _, set := range sets {
		pods, err := ownership.Controlled(ctx, r.env.Client, client.Pods, set.stored)
		if err != nil || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !podlife.Finished(pod) }) {
			return true, err
		}
	}
	return false, nil
}

func (r *reconciler) write(ctx context.Context, plan *rollout, set *member) error {
	var from int32
	if set.stored == nil {
		if _, err := r.sets.Create(ctx, set.ReplicaSet); err != nil {
			return r.creationFailed(ctx, plan, err)
		}
	} else if set.changed() {
		from = size(set.stored)
		if _, err := r.sets.Update(ctx, set.ReplicaSet); err != nil {
			return err
		}
	} else {
		return nil
	}
	if to := set.size(); to != from {
		direction := "up"
		if to < from {
			direction = "down"
		}
		r.events.Normal(events.About(client.Deployments.Resource, plan.d), "ScalingReplicaSet",
			"Scaled %s replica set %s from %d to %d", direction, set.Name, from, to)
	}
	return nil
}

func (r *reconciler) creationFailed(ctx context.Context, plan *rollout, cause error) error {
	d, name := plan.d, plan.current.Name
	status := *d.Status.DeepCopy()
	switch {
	case controller.NamespaceTerminating(cause):
		return cause
	case apierrors.IsAlreadyExists(cause):
		holder, err := r.sets.GetLatest(ctx, d.Namespace, name)
		if err != nil || metav1.IsControlledBy(holder, d) && sameTemplate(&holder.Spec.Template, &d.Spec.Template) {
			return cause // not a collision: the set is just not in view yet
		}
		status.CollisionCount = new(ptr.Deref(status.CollisionCount, 0) + 1)
	default:
		message := fmt.Sprintf("Failed to create new replica set %q: %v", name, cause)
		r.events.Warning(events.About(client.Deployments.Resource, d), reasonCreateError, "%s", message)
		if hasDeadline(d) {
			setCondition(&status, newCondition(appsv1.DeploymentProgressing, corev1.ConditionFalse, reasonCreateError, message, plan.now))
		}
	}
	return errors.Join(cause, r.writeStatus(ctx, d, d.Annotations[revisionAnnotation], status))
}

// writeStatus sends the revision along with the status: changing an annotation any other way raises the generation.
func (r *reconciler) writeStatus(ctx context.Context, d *appsv1.Deployment, revision string, status appsv1.DeploymentStatus) error {
	updated := *d
	updated.Status = status
	if revision != d.Annotations[revisionAnnotation] {
		updated.Annotations = controller.With(d.Annotations, revisionAnnotation, revision)
	} else if equality.Semantic.DeepEqual(status, d.Status) {
		return nil
	}
	_, err := r.loop.Objects.UpdateStatus(ctx, &updated)
	return err
}
