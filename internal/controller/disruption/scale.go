package disruption

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

var definitions = client.Resource{
	GroupVersionResource: schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	Kind:                 "CustomResourceDefinition",
}

// expectedPods returns the number of pods that a budget's figures refer to. Unless it names a plain minimum, that is
// what the pods' controllers ask for: pods that are missing must count as unavailable.
func (r *reconciler) expectedPods(ctx context.Context, budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (int, error) {
	if minimum := budget.Spec.MinAvailable; budget.Spec.MaxUnavailable == nil {
		if minimum == nil {
			return 0, nil
		} else if minimum.Type == intstr.Int {
			return len(pods), nil
		}
	}
	seen, scales := sets.New[types.UID](), map[types.UID]int{}
	var unmanaged []string
	for _, pod := range pods {
		ref := metav1.GetControllerOfNoCopy(pod)
		if ref == nil {
			unmanaged = append(unmanaged, pod.Name)
		} else if !seen.Has(ref.UID) {
			seen.Insert(ref.UID)
			workload, replicas, err := r.scaleOf(ctx, pod.Namespace, *ref)
			if apierrors.IsNotFound(err) {
				return 0, fmt.Errorf("found no controllers for pod %q", pod.Name)
			} else if err != nil {
				return 0, err
			}
			scales[workload] = replicas
		}
	}
	if len(unmanaged) > 0 {
		r.events.Warning(events.About(client.PodDisruptionBudgets.Resource, budget), "UnmanagedPods",
			"Pods selected by this PodDisruptionBudget (selector: %v) were found to be unmanaged. As a result, the status of the PDB cannot be "+
				"calculated correctly, which may result in undefined behavior. To account for these pods please set \".spec.minAvailable\" "+
				"field of the PDB to an integer value.", budget.Spec.Selector)
	}
	total := 0
	for _, replicas := range scales {
		total += replicas
	}
	return total, nil
}

// scaleOf returns the workload behind a pod's controller, and how many replicas it asks for.
func (r *reconciler) scaleOf(ctx context.Context, namespace string, ref metav1.OwnerReference) (types.UID, int, error) {
	resource, known := r.resources.OfOwner(ref)
	if !known {
		return "", 0, fmt.Errorf("no matches for kind %q in version %q", ref.Kind, ref.APIVersion)
	}
	owner, err := r.env.Client.Get(ctx, resource, namespace, ref.Name)
	if err == nil && owner.GetUID() != ref.UID {
		err = apierrors.NewNotFound(resource.GroupResource(), ref.Name)
	}
	if err != nil {
		return "", 0, err
	}
	var replicas *int32
	switch owner := owner.(type) {
	case *appsv1.ReplicaSet:
		if parent := metav1.GetControllerOfNoCopy(owner); parent != nil && parent.Kind == client.Deployments.Kind {
			return r.scaleOf(ctx, namespace, *parent)
		}
		replicas = owner.Spec.Replicas
	case *appsv1.Deployment:
		replicas = owner.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = owner.Spec.Replicas
	case *corev1.ReplicationController:
		replicas = owner.Spec.Replicas
	case *unstructured.Unstructured:
		if replicas, err = r.customScale(ctx, resource, owner); err != nil {
			return "", 0, err
		}
	}
	if replicas == nil {
		return "", 0, fmt.Errorf("%s does not implement the scale subresource", resource.GroupResource())
	}
	return ref.UID, int(*replicas), nil
}

// customScale reads what the scale subresource of a custom resource would say, or returns nil if it has none.
func (r *reconciler) customScale(ctx context.Context, resource client.Resource, obj *unstructured.Unstructured) (*int32, error) {
	definition, err := r.env.Client.Get(ctx, definitions, "", resource.GroupResource().String())
	if err != nil {
		return nil, controller.IgnoreNotFound(err)
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(definition)
	if err != nil {
		return nil, err
	}
	versions, _, _ := unstructured.NestedSlice(fields, "spec", "versions")
	for _, entry := range versions {
		version, _ := entry.(map[string]any)
		path, scalable, _ := unstructured.NestedString(version, "subresources", "scale", "specReplicasPath")
		if scalable && version["name"] == resource.Version {
			replicas, _, err := unstructured.NestedInt64(obj.Object, strings.Split(strings.TrimPrefix(path, "."), ".")...)
			return new(int32(replicas)), err
		}
	}
	return nil, nil
}
