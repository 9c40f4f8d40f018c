// Package daemonset keeps one pod of a DaemonSet on each node that suits it.
package daemonset

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/history"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/controller/taints"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the DaemonSet controller.
var Definition = controller.Definition{
	Name: "daemonset-controller", Aliases: []string{"daemonset"}, ServiceAccount: "daemon-set-controller", Start: start,
}

type reconciler struct {
	env      controller.Env
	pods     podcontrol.Control
	backoffs controller.Memory[backoffs]
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, pods: podcontrol.Control{Client: env.Client, Events: env.Recorder("daemonset-controller")}}
	loop := controller.NewLoop(env, client.DaemonSets, r.sync)
	wakeOwner := ownership.Waker[*appsv1.ControllerRevision](ctx, loop, selectorOf)
	return errors.Join(
		client.ControllerRevisions.On(env.Client).Subscribe(ctx, func(old, current *appsv1.ControllerRevision) {
			if current == nil {
				wakeOwner(old, nil)
			}
		}),
		client.Pods.On(env.Client).Subscribe(ctx, podstate.OnChange(ownership.Waker[*corev1.Pod](ctx, loop, selectorOf))),
		client.Nodes.On(env.Client).Subscribe(ctx, func(old, current *corev1.Node) {
			if taints.Changed(old, current) || !maps.Equal(old.Labels, current.Labels) {
				loop.AddWhere(ctx, "", func(*appsv1.DaemonSet) bool { return true })
			}
		}),
		r.backoffs.ForgetRemoved(ctx, env.Client, client.DaemonSets.Resource),
		loop.Start(ctx),
	)
}

func selectorOf(ds *appsv1.DaemonSet) labels.Selector { return controller.Selector(ds.Spec.Selector) }

func (r *reconciler) sync(ctx context.Context, ds *appsv1.DaemonSet) (time.Time, error) {
	if ds.DeletionTimestamp != nil {
		return time.Time{}, nil
	}
	owner, selector := ownership.Of(client.DaemonSets, ds), selectorOf(ds)
	kept, err := history.Record(ctx, r.env, history.Subject{
		Owner: owner, Selector: selector, Template: &ds.Spec.Template, HashLabel: hashLabel, Collisions: ds.Status.CollisionCount,
	})
	if err != nil {
		return time.Time{}, err
	}
	pods, err := ownership.Claim(ctx, r.env.Client, client.Pods, owner, ownership.Matching[*corev1.Pod](selector))
	if err != nil {
		return time.Time{}, err
	}
	nodes, err := client.Nodes.On(r.env.Client).List(ctx, "")
	if err != nil {
		return time.Time{}, err
	}
	hash := kept.Latest().Labels[hashLabel]
	next := decide(ds, hash, nodes, pods, r.env.Clock.Now())
	due, retryAt := r.dueForReplacement(ds, next.finished)
	failure := errors.Join(
		r.pods.Delete(ctx, owner, append(next.delete, due...)),
		r.pods.Create(ctx, owner, min(len(next.create), podcontrol.Burst), func(i int) *corev1.Pod { return newPod(ds, hash, next.create[i]) }),
		kept.Prune(ctx, r.env.Client, ds.Spec.RevisionHistoryLimit, func(revision *appsv1.ControllerRevision) bool {
			return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[hashLabel] == revision.Labels[hashLabel] })
		}),
	)
	next.status.CollisionCount = kept.Collisions
	if !equality.Semantic.DeepEqual(next.status, ds.Status) {
		updated := *ds
		updated.Status = next.status
		_, err = client.DaemonSets.On(r.env.Client).UpdateStatus(ctx, &updated)
	}
	return controller.Earliest(next.wakeAt, retryAt), errors.Join(failure, err)
}

// dueForReplacement returns the finished pods that may be deleted now, and when the next one may.
func (r *reconciler) dueForReplacement(ds *appsv1.DaemonSet, finished []*corev1.Pod) (due []*corev1.Pod, retryAt time.Time) {
	subject := events.About(client.DaemonSets.Resource, ds)
	for _, pod := range finished {
		node := nodeOf(pod)
		if until := r.backoffs.Of(ds).attempt(node, ds.Generation, r.env.Clock.Now()); !until.IsZero() {
			retryAt = controller.Earliest(retryAt, until)
			continue
		}
		due = append(due, pod)
		if pod.Status.Phase == corev1.PodFailed {
			r.pods.Events.Warning(subject, "FailedDaemonPod", "Found failed daemon pod %s/%s on node %s, will try to kill it", pod.Namespace, pod.Name, node)
		} else {
			r.pods.Events.Normal(subject, "SucceededDaemonPod", "Found succeeded daemon pod %s/%s on node %s, will try to delete it", pod.Namespace, pod.Name, node)
		}
	}
	return due, retryAt
}
