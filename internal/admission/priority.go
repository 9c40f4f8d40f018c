package admission

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// priority resolves a pod's PriorityClass to a number, and allows only one default class.
type priority struct {
	classes client.Typed[*schedulingv1.PriorityClass]
}

func newPriority(config Config) k8sadmission.Interface {
	p := priority{client.PriorityClasses.On(config.Client)}
	return plugin{mutate: p.mutate, validate: p.validate}
}

func (p priority) mutate(ctx context.Context, a k8sadmission.Attributes) error {
	pod, ok := written[*corev1.Pod](a, k8sadmission.Create, k8sadmission.Update)
	if !ok {
		return nil
	}
	if a.GetOperation() == k8sadmission.Create {
		return forbidden(a, p.resolve(ctx, &pod.Spec))
	}
	// The manifest that made the pod lacks these fields, and must still be good for replacing it.
	if old, ok := a.GetOldObject().(*corev1.Pod); ok {
		if pod.Spec.Priority == nil && old.Spec.Priority != nil {
			pod.Spec.Priority = ptr.To(*old.Spec.Priority)
		}
		if pod.Spec.PreemptionPolicy == nil && old.Spec.PreemptionPolicy != nil {
			pod.Spec.PreemptionPolicy = ptr.To(*old.Spec.PreemptionPolicy)
		}
	}
	return nil
}

func (p priority) resolve(ctx context.Context, spec *corev1.PodSpec) error {
	class, err := p.classNamed(ctx, spec.PriorityClassName)
	if err != nil {
		return err
	}
	class = cmp.Or(class, &schedulingv1.PriorityClass{})
	const mismatch = "the %s (%v) must not be provided in pod spec; priority admission controller computed %v from the given PriorityClass name"
	if spec.Priority != nil && *spec.Priority != class.Value {
		return fmt.Errorf(mismatch, "integer value of priority", *spec.Priority, class.Value)
	}
	policy := ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	if spec.PreemptionPolicy != nil && *spec.PreemptionPolicy != policy {
		return fmt.Errorf(mismatch, "string value of PreemptionPolicy", *spec.PreemptionPolicy, policy)
	}
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, ptr.To(class.Value), &policy
	return nil
}

// classNamed gives the default class for "", or nil if there is none.
func (p priority) classNamed(ctx context.Context, name string) (*schedulingv1.PriorityClass, error) {
	if name != "" {
		class, err := p.classes.Get(ctx, "", name)
		if apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("no PriorityClass with name %s was found", name)
		}
		return class, err
	}
	classes, err := p.classes.List(ctx, "")
	var lowest *schedulingv1.PriorityClass // racing writes can leave several defaults
	for _, class := range classes {
		if class.GlobalDefault && (lowest == nil || class.Value < lowest.Value) {
			lowest = class
		}
	}
	return lowest, err
}

func (p priority) validate(ctx context.Context, a k8sadmission.Attributes) error {
	class, ok := written[*schedulingv1.PriorityClass](a, k8sadmission.Create, k8sadmission.Update)
	if !ok || !class.GlobalDefault {
		return nil
	}
	current, err := p.classNamed(ctx, "")
	if current != nil && (a.GetOperation() == k8sadmission.Create || current.Name != class.Name) {
		return forbidden(a, fmt.Errorf("PriorityClass %s is already marked as default. Only one default can exist", current.Name))
	}
	return err
}
