// Package podgc removes the pods that no node agent will remove, and finished pods when there are too many.
package podgc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	defaultThreshold = 12500
	// quarantine gives a node that is missing the time to register.
	quarantine = 40 * time.Second
)

// Definition is the pod garbage collector.
var Definition = controller.Definition{
	Name: "pod-garbage-collector-controller", Aliases: []string{"podgc"}, ServiceAccount: "pod-garbage-collector", Start: start,
}

type reconciler struct {
	env   controller.Env
	pods  client.Typed[*corev1.Pod]
	nodes client.Typed[*corev1.Node]
	// homeless has since when each pod's node has been missing.
	homeless     controller.Memory[time.Time]
	everHomeless atomic.Bool
	threshold    int
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{
		env: env, pods: client.Pods.On(env.Client), nodes: client.Nodes.On(env.Client),
		threshold: cmp.Or(env.Options.TerminatedPodThreshold, defaultThreshold),
	}
	loop := controller.NewLoop(env, client.Pods, r.sync)
	trims := queue.New(env.Queues, "finished pods", 1, r.trim)
	finished := 0
	return errors.Join(
		r.nodes.Subscribe(ctx, func(old, current *corev1.Node) {
			if old == nil && r.everHomeless.Load() || current == nil || outOfService(current) {
				pods, _ := r.pods.Lookup(ctx, client.PodsByNode, cmp.Or(current, old).Name) // read from memory
				for _, pod := range pods {
					loop.Add(controller.KeyOf(pod))
				}
			}
		}),
		r.pods.Subscribe(ctx, func(old, current *corev1.Pod) {
			if collectable(old) {
				finished--
			}
			if collectable(current) {
				if finished++; r.threshold > 0 && finished > r.threshold {
					trims.Add(struct{}{})
				}
			}
			if current == nil {
				r.homeless.Forget(old)
			} else if current.DeletionTimestamp != nil || current.Spec.NodeName != "" && (old == nil || old.Spec.NodeName == "") && !r.hasNode(ctx, current) {
				loop.Add(controller.KeyOf(current))
			}
		}),
	)
}

func (r *reconciler) hasNode(ctx context.Context, pod *corev1.Pod) bool {
	_, err := r.nodes.Get(ctx, "", pod.Spec.NodeName) // read from memory
	return err == nil
}

func collectable(pod *corev1.Pod) bool {
	return pod != nil && podlife.Finished(pod) && pod.DeletionTimestamp == nil
}

// outOfService reports whether an operator has declared that a node that is not ready is switched off.
func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeOutOfService }) &&
		!slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
}

func (r *reconciler) sync(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
	var node *corev1.Node
	if pod.Spec.NodeName != "" {
		var err error
		if node, err = r.nodes.Get(ctx, "", pod.Spec.NodeName); apierrors.IsNotFound(err) {
			return r.removeHomeless(ctx, pod)
		} else if err != nil {
			return time.Time{}, err
		}
		r.homeless.Forget(pod)
	}
	if pod.DeletionTimestamp != nil && (node == nil || outOfService(node)) {
		return time.Time{}, r.remove(ctx, pod)
	}
	return time.Time{}, nil
}

func (r *reconciler) removeHomeless(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
	r.everHomeless.Store(true)
	now, since := r.env.Clock.Now(), r.homeless.Of(pod)
	if since.IsZero() {
		*since = now
	}
	if at := since.Add(quarantine); at.After(now) {
		return at, nil
	}
	if _, err := r.nodes.GetLatest(ctx, "", pod.Spec.NodeName); !apierrors.IsNotFound(err) {
		return time.Time{}, err
	}
	return time.Time{}, r.remove(ctx, podcontrol.MarkDisrupted(pod, "DeletionByPodGC", "PodGC: node no longer exists", r.env.Now()))
}

// remove fails a pod first, for the sake of whoever holds it by a finalizer.
func (r *reconciler) remove(ctx context.Context, pod *corev1.Pod) error {
	if !podlife.Finished(pod) {
		// This controller's role allows it to patch a status, but not to update one.
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": pod.ResourceVersion},
			"status":   map[string]any{"phase": corev1.PodFailed, "conditions": pod.Status.Conditions},
		})
		if err == nil {
			_, err = r.pods.Patch(ctx, "status", pod.Namespace, pod.Name, types.MergePatchType, patch)
		}
		if err != nil {
			return controller.IgnoreNotFound(err)
		}
	}
	if ptr.Equal(pod.DeletionGracePeriodSeconds, new(int64(0))) && len(pod.Finalizers) > 0 {
		return nil
	}
	return controller.IgnoreNotFound(r.pods.Delete(ctx, pod.Namespace, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: new(pod.UID)},
	}))
}

func (r *reconciler) trim(ctx context.Context, _ struct{}) error {
	pods, err := r.pods.List(ctx, "")
	if err != nil {
		return err
	}
	return parallel.Each(excess(pods, r.threshold), func(pod *corev1.Pod) error { return r.remove(ctx, pod) })
}

// excess returns the finished pods beyond the threshold: evicted ones first, then the oldest.
func excess(pods []*corev1.Pod, threshold int) []*corev1.Pod {
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !collectable(pod) })
	worth := func(pod *corev1.Pod) int {
		if pod.Status.Reason == "Evicted" {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(worth(a), worth(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	return pods[:max(len(pods)-threshold, 0)]
}
