// Package statefulset keeps the numbered pods of a StatefulSet, and their volume claims.
package statefulset

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/history"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

const hashLabel = "controller.kubernetes.io/hash"

// Definition is the StatefulSet controller.
var Definition = controller.Definition{
	Name: "statefulset-controller", Aliases: []string{"statefulset"}, ServiceAccount: "statefulset-controller", Start: start,
}

type reconciler struct {
	env    controller.Env
	pods   client.Typed[*corev1.Pod]
	claims client.Typed[*corev1.PersistentVolumeClaim]
	events *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{
		env: env, pods: client.Pods.On(env.Client), claims: client.PersistentVolumeClaims.On(env.Client),
		events: env.Recorder("statefulset-controller"),
	}
	loop := controller.NewLoop(env, client.StatefulSets, r.sync)
	wake := ownership.Waker[*corev1.Pod](ctx, loop, selectorOf)
	return errors.Join(
		r.pods.Subscribe(ctx, podstate.OnChange(func(old, current *corev1.Pod) {
			wake(old, current)
			if current == nil { // it may have held the name of a set's pod without belonging to the set
				if parent, _, ok := splitName(old.Name); ok {
					loop.Add(controller.Key{Namespace: old.Namespace, Name: parent})
				}
			}
		})),
		r.claims.Subscribe(ctx, func(old, current *corev1.PersistentVolumeClaim) {
			if current == nil {
				loop.AddWhere(ctx, old.Namespace, func(set *appsv1.StatefulSet) bool { return strings.Contains(old.Name, "-"+set.Name+"-") })
			}
		}),
		loop.Start(ctx),
	)
}

func selectorOf(set *appsv1.StatefulSet) labels.Selector {
	return controller.Selector(set.Spec.Selector)
}

func (r *reconciler) sync(ctx context.Context, set *appsv1.StatefulSet) (time.Time, error) {
	owner, selector := ownership.Of(client.StatefulSets, set), selectorOf(set)
	claimPods := func() ([]*corev1.Pod, error) {
		return ownership.Claim(ctx, r.env.Client, client.Pods, owner, func(pod *corev1.Pod) bool {
			parent, _, ok := splitName(pod.Name)
			return ok && parent == set.Name && selector.Matches(labels.Set(pod.Labels))
		})
	}
	pods, err := claimPods()
	if err != nil {
		return time.Time{}, err
	}
	status := set.Status
	var failure error
	if set.DeletionTimestamp == nil {
		kept, err := history.Record(ctx, r.env, history.Subject{
			Owner: owner, Selector: selector, Template: &set.Spec.Template, HashLabel: hashLabel, Collisions: status.CollisionCount,
		})
		if err != nil {
			return time.Time{}, err
		}
		current := currentRevision(set, kept)
		status.CurrentRevision, status.UpdateRevision = current.Name, kept.Latest().Name
		status.CollisionCount = new(ptr.Deref(kept.Collisions, 0))
		failure = errors.Join(r.advance(ctx, set, pods, current, kept.Latest()), r.prune(ctx, set, pods, kept, current))
		if pods, err = claimPods(); err != nil {
			return time.Time{}, err
		}
	}
	wakeAt := count(&status, set, pods, r.env.Clock.Now())
	if !equality.Semantic.DeepEqual(status, set.Status) {
		updated := *set
		updated.Status = status
		_, err = client.StatefulSets.On(r.env.Client).UpdateStatus(ctx, &updated)
	}
	return wakeAt, errors.Join(failure, err)
}

func currentRevision(set *appsv1.StatefulSet, kept history.History) *appsv1.ControllerRevision {
	for _, revision := range kept.Revisions {
		if revision.Name == set.Status.CurrentRevision {
			return revision
		}
	}
	return kept.Latest()
}

func (r *reconciler) prune(ctx context.Context, set *appsv1.StatefulSet, pods []*corev1.Pod, kept history.History, current *appsv1.ControllerRevision) error {
	return kept.Prune(ctx, r.env.Client, set.Spec.RevisionHistoryLimit, func(revision *appsv1.ControllerRevision) bool {
		return revision == current || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return revisionOf(pod) == revision.Name })
	})
}

func (r *reconciler) advance(ctx context.Context, set *appsv1.StatefulSet, pods []*corev1.Pod, current, update *appsv1.ControllerRevision) error {
	// Claims get their owners first: a pod must own them by the time that a scale-down deletes it.
	unmaintained := sync.Map{}
	maintenance := parallel.Each(pods, func(pod *corev1.Pod) error {
		err := r.maintain(ctx, set, pod)
		if err != nil {
			unmaintained.Store(pod, true)
		}
		return err
	})
	next := decide(set, pods, update.Name, r.env.Clock.Now())
	deletion := parallel.Each(next.delete, func(pod *corev1.Pod) error {
		if _, failed := unmaintained.Load(pod); failed && condemned(set, pod) {
			return nil
		}
		return r.report(set, "Delete", pod.Name, controller.Delete(ctx, r.env.Client, client.Pods.Resource, pod))
	})
	creation := parallel.SlowStart(len(next.create), func(i int) error {
		if staysOnCurrentRevision(set, next.create[i]) {
			return r.create(ctx, set, next.create[i], current)
		}
		return r.create(ctx, set, next.create[i], update)
	})
	return errors.Join(maintenance, deletion, creation)
}

func (r *reconciler) create(ctx context.Context, set *appsv1.StatefulSet, ordinal int, revision *appsv1.ControllerRevision) error {
	template, err := history.Template(revision)
	if err != nil {
		return err
	}
	pod := newPod(set, template, revision.Name, ordinal)
	if err = r.syncClaims(ctx, set, pod); errors.Is(err, errClaimDoomed) {
		return nil // the claim's removal wakes the set
	}
	if err == nil {
		if _, err = r.pods.Create(ctx, pod); apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return r.report(set, "Create", pod.Name, err)
}

// maintain restores a pod's identity labels, and keeps its claims in line with the retention policy.
func (r *reconciler) maintain(ctx context.Context, set *appsv1.StatefulSet, pod *corev1.Pod) error {
	if err := r.syncClaims(ctx, set, pod); err != nil {
		return err
	}
	if pod.DeletionTimestamp != nil || pod.Labels[appsv1.StatefulSetPodNameLabel] == pod.Name {
		return nil
	}
	updated := *pod
	updated.Labels = labels.Merge(pod.Labels, identityLabels(pod.Name))
	_, err := r.pods.Update(ctx, &updated)
	return r.report(set, "Update", pod.Name, err)
}

// report records the outcome of a write to a pod, and passes its error on.
func (r *reconciler) report(set *appsv1.StatefulSet, verb, pod string, err error) error {
	subject, action := events.About(client.StatefulSets.Resource, set), strings.ToLower(verb)
	if err == nil {
		r.events.Normal(subject, "Successful"+verb, "%s Pod %s in StatefulSet %s successful", action, pod, set.Name)
	} else if !apierrors.IsConflict(err) {
		r.events.Warning(subject, "Failed"+verb, "%s Pod %s in StatefulSet %s failed error: %v", action, pod, set.Name, err)
	}
	return err
}
