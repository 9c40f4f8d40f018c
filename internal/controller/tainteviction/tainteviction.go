// Package tainteviction deletes the pods that do not tolerate a NoExecute taint of their node, or no longer do.
package tainteviction

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
	"github.com/pinnace-k8s/pinnace/internal/controller/taints"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the taint eviction controller.
var Definition = controller.Definition{Name: "taint-eviction-controller", ServiceAccount: "node-controller", Start: start}

type reconciler struct {
	env    controller.Env
	nodes  client.Typed[*corev1.Node]
	events *events.Recorder
	// countdowns has when each pod's limited toleration began to run.
	countdowns controller.Memory[time.Time]
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, nodes: client.Nodes.On(env.Client), events: env.Recorder("taint-eviction-controller")}
	loop := controller.NewLoop(env, client.Pods, r.sync)
	return errors.Join(
		r.nodes.Subscribe(ctx, func(old, current *corev1.Node) {
			if taints.Changed(old, current) && slices.ContainsFunc(controller.Versions(old, current), evicts) {
				pods, _ := loop.Objects.Lookup(ctx, client.PodsByNode, cmp.Or(current, old).Name) // read from memory
				for _, pod := range pods {
					loop.Add(controller.KeyOf(pod))
				}
			}
		}),
		loop.Objects.Subscribe(ctx, func(old, current *corev1.Pod) {
			if current == nil {
				r.countdowns.Forget(old)
			} else if current.Spec.NodeName != "" {
				if node, err := r.nodes.Get(ctx, "", current.Spec.NodeName); err == nil && evicts(node) {
					loop.Add(controller.KeyOf(current))
				}
			}
		}),
	)
}

func evicts(node *corev1.Node) bool { return !taints.Tolerated(nil, node, corev1.TaintEffectNoExecute) }

// patience returns for how long a pod may stay on a node, and whether there is a limit at all.
func patience(pod *corev1.Pod, node *corev1.Node) (limit time.Duration, limited bool) {
	limit = math.MaxInt64
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		toleration := taints.Toleration(pod.Spec.Tolerations, &taint)
		if toleration == nil {
			return 0, true
		}
		if toleration.TolerationSeconds != nil {
			limit, limited = min(limit, controller.Seconds(max(*toleration.TolerationSeconds, 0))), true
		}
	}
	return limit, limited
}

func (r *reconciler) sync(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
	if pod.DeletionTimestamp != nil || pod.Spec.NodeName == "" {
		return time.Time{}, nil
	}
	node, err := r.nodes.Get(ctx, "", pod.Spec.NodeName)
	if controller.IgnoreNotFound(err) != nil {
		return time.Time{}, err
	}
	subject := events.About(client.Pods.Resource, pod)
	limit, limited := patience(pod, cmp.Or(node, &corev1.Node{}))
	if !limited {
		if r.countdowns.Forget(pod) {
			r.events.Normal(subject, "TaintManagerEviction", "Cancelling deletion of Pod %s/%s", pod.Namespace, pod.Name)
		}
		return time.Time{}, nil
	}
	now, began := r.env.Clock.Now(), r.countdowns.Of(pod)
	if began.IsZero() {
		*began = now
	}
	if at := began.Add(limit); at.After(now) {
		return at, nil
	}
	marked := podcontrol.MarkDisrupted(pod, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint", r.env.Now())
	if _, err := client.Pods.On(r.env.Client).UpdateStatus(ctx, marked); err != nil {
		return time.Time{}, err
	}
	r.events.Normal(subject, "TaintManagerEviction", "Marking for deletion Pod %s/%s", pod.Namespace, pod.Name)
	return time.Time{}, controller.Delete(ctx, r.env.Client, client.Pods.Resource, pod)
}
