package verticalscaling

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

var workloads = []client.Resource{
	client.Deployments.Resource, client.ReplicaSets.Resource, client.StatefulSets.Resource, client.DaemonSets.Resource,
	client.ReplicationControllers.Resource, client.Jobs.Resource, client.CronJobs.Resource,
}

// checkTarget says why the autoscaler's target cannot be used, if it cannot.
func (r *round) checkTarget(ctx context.Context) error {
	namespace, target := r.autoscaler.Namespace, r.autoscaler.Spec.TargetRef
	ref := metav1.OwnerReference{APIVersion: target.APIVersion, Kind: target.Kind, Name: target.Name}
	for _, workload := range workloads {
		candidate := metav1.OwnerReference{APIVersion: workload.GroupVersion().String(), Kind: workload.Kind, Name: target.Name}
		if sizing.Targets(target, []metav1.OwnerReference{candidate}) {
			ref = candidate
		}
	}
	obj, err := r.workload(ctx, ref)
	if err != nil {
		return fmt.Errorf("Cannot read targetRef. Reason: %w", err)
	}
	for _, parent := range r.finder.Controllers(ctx, namespace, obj) {
		if _, err := r.workload(ctx, parent); err == nil {
			return fmt.Errorf("The target %s %s has a parent controller: point targetRef at %s %s", ref.Kind, ref.Name, parent.Kind, parent.Name)
		}
	}
	return nil
}

// workload reads a controller of pods that is built in or has a scale subresource.
func (r *round) workload(ctx context.Context, ref metav1.OwnerReference) (client.Object, error) {
	namespace := r.autoscaler.Namespace
	resource, known := r.resources.OfOwner(ref)
	if !known {
		return nil, fmt.Errorf("no matches for kind %q in version %q", ref.Kind, ref.APIVersion)
	}
	if !resource.Namespaced {
		return nil, fmt.Errorf("%s is not namespaced", resource.GroupResource())
	}
	obj, err := r.env.Client.Get(ctx, resource, namespace, ref.Name)
	if err != nil || slices.Contains(workloads, resource) {
		return obj, err
	}
	if _, err := r.env.Client.GetScale(ctx, resource, namespace, ref.Name); err != nil {
		return nil, fmt.Errorf("%s %s has no scale subresource that can be read: %w", ref.Kind, ref.Name, err)
	}
	return obj, nil
}

func (r *round) findPods(ctx context.Context) ([]*corev1.Pod, error) {
	pods, err := client.Pods.On(r.env.Client).List(ctx, r.autoscaler.Namespace)
	targeted := map[types.UID]bool{} // by the pod's own controller
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			return true
		}
		if _, known := targeted[owner.UID]; !known {
			targeted[owner.UID] = sizing.Targets(r.autoscaler.Spec.TargetRef, r.finder.Controllers(ctx, pod.Namespace, pod))
		}
		return !targeted[owner.UID]
	}), err
}
