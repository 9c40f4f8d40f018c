package registry

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

func (r *Registry) pod(namespace, name string) Target {
	return Target{Kind: r.Catalog().ByResource(corev1.SchemeGroupVersion.WithResource("pods")), Namespace: namespace, Name: name}
}

// bind assigns a pod to a node.
func (r *Registry) bind(ctx context.Context, w Write, body object.Object) (runtime.Object, error) {
	binding := body.(*corev1.Binding)
	_, err := r.amend(ctx, r.pod(w.Namespace, w.Name), w.DryRun, func(obj object.Object) error {
		pod := obj.(*corev1.Pod)
		if err := checkBindable(pod, binding); err != nil {
			return apierrors.NewConflict(schema.GroupResource{Resource: "pods/binding"}, pod.Name, err)
		}
		pod.Spec.NodeName = binding.Target.Name
		for key, value := range binding.Annotations {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
		podcondition.Set(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, r.clock.Now())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return created(), nil
}

func checkBindable(pod *corev1.Pod, binding *corev1.Binding) error {
	switch {
	case binding.UID != "" && binding.UID != pod.UID:
		return fmt.Errorf("Precondition failed: UID in precondition: %s, UID in object meta: %s", binding.UID, pod.UID)
	case binding.ResourceVersion != "" && binding.ResourceVersion != pod.ResourceVersion:
		return fmt.Errorf("Precondition failed: ResourceVersion in precondition: %s, ResourceVersion in object meta: %s", binding.ResourceVersion, pod.ResourceVersion)
	case pod.DeletionTimestamp != nil:
		return fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name)
	case pod.Spec.NodeName != "":
		return fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		return fmt.Errorf("pod %s has non-empty .spec.schedulingGates", pod.Name)
	}
	return nil
}
