package verticalscaling

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// mayDisturb reports whether a pod's controller can spare it: it has minReplicas, and half of its pods stay ready.
func (u updater) mayDisturb(ctx context.Context, pod *corev1.Pod, changes []sizing.Change) bool {
	if justSized(pod, u.now) && !starved(u.policy, pod, changes) {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	var live, ready int32
	for _, sibling := range u.pods {
		if metav1.GetControllerOfNoCopy(sibling).UID != owner.UID {
			continue
		}
		if live++; podstate.Ready(sibling) && !u.disturbed[sibling.UID] {
			ready++
		}
	}
	wanted := live
	if resource, known := u.resources.OfOwner(*owner); known {
		if scale, err := u.env.Client.GetScale(ctx, resource, pod.Namespace, owner.Name); err == nil {
			wanted = max(wanted, scale.Spec.Replicas)
		}
	}
	if least := ptr.Deref(u.policy.MinReplicas, 2); live < least {
		if wanted < least {
			u.warn("TooFewReplicas", "The pods of %s %s keep their size, because there are fewer than %d: lower updatePolicy.minReplicas to let them be disturbed",
				owner.Kind, owner.Name, least)
		}
		return false
	}
	return !podstate.Ready(pod) || ready > wanted-max(wanted/2, 1)
}

// budgetsAllowRestart does for a resize that restarts a container what the API does for an eviction. A restart takes
// nothing from a budget until the pod turns unready, so a pod under one must be the only one of its round.
func (u updater) budgetsAllowRestart(ctx context.Context, pod *corev1.Pod) bool {
	budgets, err := client.PodDisruptionBudgets.On(u.env.Client).List(ctx, pod.Namespace)
	for _, budget := range budgets {
		if !podstate.Ready(pod) || !controller.Selector(budget.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			continue
		}
		if budget.Status.DisruptionsAllowed < 1 {
			u.warn("FailedResize", "Pod %s keeps its size for now: a restart would violate the disruption budget %s", pod.Name, budget.Name)
			return false
		}
		if len(u.disturbed) > 0 {
			return false
		}
	}
	return err == nil
}
