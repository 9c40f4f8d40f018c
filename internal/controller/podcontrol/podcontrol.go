// Package podcontrol creates and deletes pods for their controllers, with the events that users expect.
package podcontrol

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
)

// Burst is the most pods that one sync creates or deletes, so that a long scaling still reports its progress and
// notices a change of mind. The pods' own changes wake the controller for the rest.
const Burst = 500

// FromTemplate returns a new pod for an owner. It shares nothing with the template.
func FromTemplate(template *corev1.PodTemplateSpec, owner ownership.Owner) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), GenerateName: namePrefix(owner.GetName()),
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{owner.Reference()},
		},
		Spec: template.Spec,
	}
}

func namePrefix(owner string) string {
	if len(owner) >= validation.DNS1123SubdomainMaxLength {
		return owner
	}
	return owner + "-"
}

// Control writes pods.
type Control struct {
	Client client.Interface
	Events *events.Recorder
}

// Create creates count pods at once, and stops early if one is refused.
func (c Control) Create(ctx context.Context, owner ownership.Owner, count int, pod func(i int) *corev1.Pod) error {
	subject := owner.Subject()
	return parallel.SlowStart(count, func(i int) error {
		created, err := client.Pods.On(c.Client).Create(ctx, pod(i))
		if err == nil {
			c.Events.Normal(subject, "SuccessfulCreate", "Created pod: %s", created.Name)
		} else if !controller.NamespaceTerminating(err) {
			c.Events.Warning(subject, "FailedCreate", "Error creating: %v", err)
		}
		return err
	})
}

// Delete deletes pods at once.
func (c Control) Delete(ctx context.Context, owner ownership.Owner, pods []*corev1.Pod) error {
	subject := owner.Subject()
	return parallel.Each(pods, func(pod *corev1.Pod) error {
		if err := controller.Delete(ctx, c.Client, client.Pods.Resource, pod); err != nil {
			c.Events.Warning(subject, "FailedDelete", "Error deleting: %v", err)
			return fmt.Errorf("unable to delete pods: %w", err)
		}
		c.Events.Normal(subject, "SuccessfulDelete", "Deleted pod: %s", pod.Name)
		return nil
	})
}

// MarkDisrupted returns a copy of a pod with the condition that tells failure policies why it is being ended.
func MarkDisrupted(pod *corev1.Pod, reason, message string, now metav1.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	podcondition.Set(pod, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message}, now.Time)
	return pod
}
