// Package disruption works out how many pods each PodDisruptionBudget can spare.
package disruption

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/allresources"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

// Definition is the disruption controller.
var Definition = controller.Definition{Name: "disruption-controller", Aliases: []string{"disruption"}, ServiceAccount: "disruption-controller", Start: start}

type reconciler struct {
	env       controller.Env
	resources *allresources.Set
	events    *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, resources: allresources.New(env, func() {}), events: env.Recorder("controllermanager")}
	if err := r.resources.Start(ctx); err != nil {
		return err
	}
	budgets := controller.NewLoop(env, client.PodDisruptionBudgets, r.sync)
	marked := controller.NewLoop(env, client.Pods, r.clearStaleMark)
	return errors.Join(
		marked.Objects.Subscribe(ctx, podstate.OnChange(func(old, current *corev1.Pod) {
			budgets.AddWhere(ctx, cmp.Or(current, old).Namespace, func(budget *policyv1.PodDisruptionBudget) bool {
				return slices.ContainsFunc(controller.Versions(old, current), ownership.Matching[*corev1.Pod](controller.Selector(budget.Spec.Selector)))
			})
		})),
		marked.StartWhere(ctx, func(pod *corev1.Pod) bool { return !markExpiry(pod).IsZero() }),
		budgets.Start(ctx),
	)
}

func (r *reconciler) sync(ctx context.Context, budget *policyv1.PodDisruptionBudget) (time.Time, error) {
	pods, err := client.Pods.On(r.env.Client).List(ctx, budget.Namespace)
	if err != nil {
		return time.Time{}, err
	}
	subject, selector := events.About(client.PodDisruptionBudgets.Resource, budget), controller.Selector(budget.Spec.Selector)
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
	if len(pods) == 0 {
		r.events.Normal(subject, "NoPods", "No matching pods found")
	}
	var next outcome
	expected, failure := r.expectedPods(ctx, budget, pods)
	if failure != nil {
		r.events.Warning(subject, "CalculateExpectedPodCountFailed", "Failed to calculate the number of expected pods: %v", failure)
		next.status = failSafe(budget, failure, r.env.Now())
	} else {
		next = decide(budget, pods, expected, r.env.Now())
	}
	// The write fails if an eviction has used the budget since it was read.
	if !equality.Semantic.DeepEqual(next.status, budget.Status) {
		updated := *budget
		updated.Status = next.status
		if _, err := client.PodDisruptionBudgets.On(r.env.Client).UpdateStatus(ctx, &updated); err != nil {
			return time.Time{}, err
		}
	}
	for _, pod := range next.notDeleted {
		r.events.Warning(events.About(client.Pods.Resource, pod), "NotDeleted", "Pod was expected by PDB %s/%s to be deleted but it wasn't", budget.Namespace, budget.Name)
	}
	return next.wakeAt, failure
}

// clearStaleMark withdraws the DisruptionTarget condition of a pod whose deletion never came.
func (r *reconciler) clearStaleMark(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
	if at := markExpiry(pod); at.IsZero() || at.After(r.env.Clock.Now()) {
		return at, nil
	}
	pod = pod.DeepCopy()
	podcondition.Set(pod, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionFalse}, r.env.Now().Time)
	_, err := client.Pods.On(r.env.Client).UpdateStatus(ctx, pod)
	return time.Time{}, err
}
