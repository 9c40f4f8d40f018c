// Package replicaset keeps the number of pods that a ReplicaSet or a ReplicationController asks for.
package replicaset

import (
	"context"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// Definition is the ReplicaSet controller.
var Definition = controller.Definition{
	Name: "replicaset-controller", Aliases: []string{"replicaset"}, ServiceAccount: "replicaset-controller",
	Start: func(ctx context.Context, env controller.Env) error {
		return start(ctx, env, "replicaset-controller", flavor[*appsv1.ReplicaSet]{
			kind: client.ReplicaSets,
			view: func(rs *appsv1.ReplicaSet) *appsv1.ReplicaSet { return rs },
			withStatus: func(rs *appsv1.ReplicaSet, status appsv1.ReplicaSetStatus) *appsv1.ReplicaSet {
				updated := *rs
				updated.Status = status
				return &updated
			},
		})
	},
}

// flavor adapts a kind that works like ReplicaSet.
type flavor[T client.Object] struct {
	kind       client.Kind[T]
	view       func(T) *appsv1.ReplicaSet
	withStatus func(T, appsv1.ReplicaSetStatus) T
}

type reconciler[T client.Object] struct {
	flavor[T]
	env  controller.Env
	pods podcontrol.Control
	// counted holds the counts that this controller last wrote for each set, by UID.
	counted sync.Map
}

func start[T client.Object](ctx context.Context, env controller.Env, component string, f flavor[T]) error {
	r := &reconciler[T]{flavor: f, env: env, pods: podcontrol.Control{Client: env.Client, Events: env.Recorder(component)}}
	loop := controller.NewLoop(env, f.kind, r.sync)
	wake := ownership.Waker[*corev1.Pod](ctx, loop, func(set T) labels.Selector { return controller.Selector(f.view(set).Spec.Selector) })
	if err := client.Pods.On(env.Client).Subscribe(ctx, podstate.OnChange(wake)); err != nil {
		return err
	}
	// This controller's own change of status needs no further pass over the pods, but that of another is put right.
	return loop.Objects.Subscribe(ctx, func(old, current T) {
		if controller.Exists(old) && (!controller.Exists(current) || old.GetUID() != current.GetUID()) {
			r.counted.Delete(old.GetUID())
		}
		if !controller.Exists(current) {
			return
		}
		own, _ := r.counted.Load(current.GetUID())
		if !controller.Exists(old) || old.GetGeneration() != current.GetGeneration() || own != countsOf(f.view(current).Status) {
			loop.Add(controller.KeyOf(current))
		}
	})
}

func (r *reconciler[T]) sync(ctx context.Context, obj T) (time.Time, error) {
	set, owner := r.view(obj), ownership.Of(r.kind, obj)
	pods, err := r.activePods(ctx, set, owner)
	if err != nil {
		return time.Time{}, err
	}
	var failed *failure
	if surplus := len(pods) - int(ptr.Deref(set.Spec.Replicas, 1)); surplus != 0 && set.DeletionTimestamp == nil {
		failed = r.scale(ctx, set, owner, pods, surplus)
		if pods, err = r.activePods(ctx, set, owner); err != nil {
			return time.Time{}, err
		}
	}
	status, wakeAt := statusOf(set, pods, failed, r.env.Now())
	if !equality.Semantic.DeepEqual(status, set.Status) {
		r.counted.Store(set.UID, countsOf(status))
		if _, err = r.kind.On(r.env.Client).UpdateStatus(ctx, r.withStatus(obj, status)); err != nil {
			r.counted.Delete(set.UID)
		}
	}
	if failed != nil {
		err = failed.cause
	}
	return wakeAt, err
}

func (r *reconciler[T]) activePods(ctx context.Context, set *appsv1.ReplicaSet, owner ownership.Owner) ([]*corev1.Pod, error) {
	selector := controller.Selector(set.Spec.Selector)
	pods, err := ownership.Claim(ctx, r.env.Client, client.Pods, owner, func(pod *corev1.Pod) bool {
		return selector.Matches(labels.Set(pod.Labels)) && (!podlife.Finished(pod) || metav1.IsControlledBy(pod, set))
	})
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !podstate.Active(pod) }), err
}

func (r *reconciler[T]) scale(ctx context.Context, set *appsv1.ReplicaSet, owner ownership.Owner, pods []*corev1.Pod, surplus int) *failure {
	if surplus < 0 {
		pod := podcontrol.FromTemplate(&set.Spec.Template, owner)
		err := r.pods.Create(ctx, owner, min(-surplus, podcontrol.Burst), func(int) *corev1.Pod { return pod })
		if err != nil && !controller.NamespaceTerminating(err) {
			return &failure{reason: "FailedCreate", cause: err}
		}
		return nil
	}
	related, err := r.relatedPods(ctx, set, pods)
	if err == nil {
		podstate.SortForScaleDown(pods, related, r.env.Clock.Now())
		err = r.pods.Delete(ctx, owner, pods[:min(surplus, podcontrol.Burst)])
	}
	if err != nil {
		return &failure{reason: "FailedDelete", cause: err}
	}
	return nil
}

// relatedPods returns the pods of all sets that have the same controller, as those of a Deployment do.
func (r *reconciler[T]) relatedPods(ctx context.Context, set *appsv1.ReplicaSet, own []*corev1.Pod) ([]*corev1.Pod, error) {
	parent := metav1.GetControllerOfNoCopy(set)
	if parent == nil {
		return own, nil
	}
	siblings, err := r.kind.On(r.env.Client).Lookup(ctx, client.ByOwner, string(parent.UID))
	if err != nil {
		return nil, err
	}
	var related []*corev1.Pod
	for _, sibling := range siblings {
		pods, err := ownership.Controlled(ctx, r.env.Client, client.Pods, sibling)
		if err != nil {
			return nil, err
		}
		related = append(related, pods...)
	}
	return related, nil
}
