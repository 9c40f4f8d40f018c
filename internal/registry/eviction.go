package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

const (
	budgetExhausted = "Cannot evict pod as it would violate the pod's disruption budget."
	// maxDisruptedPods bounds a budget's list of evictions that its controller has not yet seen.
	maxDisruptedPods = 2000
)

// evict deletes a pod if its disruption budget allows.
func (r *Registry) evict(ctx context.Context, w Write, body object.Object) (runtime.Object, error) {
	options := ptr.Deref(body.(*policyv1.Eviction).DeleteOptions, metav1.DeleteOptions{})
	if w.DryRun {
		options.DryRun = w.dryRunOption()
	}
	if err := r.validateDeleteOptions(&options); err != nil {
		return nil, err
	}
	target, dryRun := r.pod(w.Namespace, w.Name), len(options.DryRun) > 0
	_, obj, err := r.current(target)
	if err != nil {
		return nil, err
	}
	if err := checkDeletable(target, obj, &options); err != nil {
		return nil, err
	}
	if err := r.spendBudget(ctx, obj.(*corev1.Pod), dryRun); err != nil {
		return nil, err
	}
	_, err = r.amend(ctx, target, dryRun, func(obj object.Object) error {
		podcondition.Set(obj.(*corev1.Pod), corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
		}, r.clock.Now())
		return nil
	})
	if err != nil {
		return nil, err
	}
	options.Preconditions = metav1.NewUIDPreconditions(string(obj.GetUID()))
	if _, err := r.delete(ctx, target, options, func(object.Object) error { return nil }); err != nil {
		return nil, err
	}
	return created(), nil
}

func (r *Registry) spendBudget(ctx context.Context, pod *corev1.Pod, dryRun bool) error {
	kind := r.Catalog().ByResource(policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"))
	inactive := []corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}
	if kind == nil || pod.DeletionTimestamp != nil || slices.Contains(inactive, pod.Status.Phase) {
		return nil
	}
	covering := slices.DeleteFunc(r.store.List(kind.StoredAs(), pod.Namespace), func(obj object.Object) bool {
		selector, err := metav1.LabelSelectorAsSelector(obj.(*policyv1.PodDisruptionBudget).Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
	if len(covering) == 0 {
		return nil
	}
	if len(covering) > 1 {
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
			Message: "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
		}}
	}
	_, err := r.amend(ctx, Target{Kind: kind, Namespace: pod.Namespace, Name: covering[0].GetName()}, dryRun, func(obj object.Object) error {
		return spend(obj.(*policyv1.PodDisruptionBudget), pod, metav1.NewTime(r.clock.Now()))
	})
	return err
}

// spend takes one disruption from a budget, unless the pod is not ready and may go for free.
func spend(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, now metav1.Time) error {
	status := &budget.Status
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	healthy := status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	switch {
	case !ready && (healthy || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow):
		return nil
	case status.ObservedGeneration < budget.Generation:
		return exhausted(10, fmt.Sprintf("The disruption budget %s is still being processed by the server.", budget.Name))
	case len(status.DisruptedPods) > maxDisruptedPods:
		return apierrors.NewForbidden(policyv1.Resource("poddisruptionbudget"), budget.Name, errors.New("DisruptedPods map too big - too many evictions not confirmed by PDB controller"))
	case status.DisruptionsAllowed <= 0:
		return exhausted(0, fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", budget.Name, status.DesiredHealthy, status.CurrentHealthy))
	}
	if status.DisruptionsAllowed--; status.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
			ObservedGeneration: status.ObservedGeneration, LastTransitionTime: now,
		})
	}
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod.Name] = now
	return nil
}

func exhausted(retrySeconds int, cause string) error {
	err := apierrors.NewTooManyRequests(budgetExhausted, retrySeconds)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: cause}}
	return err
}
