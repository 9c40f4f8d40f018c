// Package backends finds the pods behind a Service, for the controllers that publish them.
package backends

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

// podsByLabel has only the pods that can serve.
var podsByLabel = &client.Index{Keys: func(obj client.Object) []string {
	if !addressable(obj.(*corev1.Pod)) {
		return nil
	}
	return labelKeys(obj.GetNamespace(), obj.GetLabels())
}}

// servicesByLabel has each Service under one label of its selector, which all of its pods have.
var servicesByLabel = &client.Index{Keys: func(obj client.Object) []string {
	if service := obj.(*corev1.Service); Selects(service) {
		return []string{slices.Min(labelKeys(service.Namespace, service.Spec.Selector))}
	}
	return nil
}}

func labelKeys(namespace string, set map[string]string) []string {
	keys := make([]string, 0, len(set))
	for key, value := range set {
		keys = append(keys, namespace+"/"+key+"="+value)
	}
	return keys
}

func addressable(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.PodIP != "" && !podlife.Finished(pod)
}

// Selects reports whether a Service's backends are the pods that it selects, rather than given by hand.
func Selects(service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

// Pods returns, by name, the pods that a Service selects and that have an address.
func Pods(ctx context.Context, c client.Interface, service *corev1.Service) ([]*corev1.Pod, error) {
	pods, err := client.Pods.On(c).Lookup(ctx, podsByLabel, slices.Min(labelKeys(service.Namespace, service.Spec.Selector)))
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods, err
}

// WakeOnPods adds to a loop each Service whose backends change.
func WakeOnPods(ctx context.Context, c client.Interface, loop *controller.Loop[*corev1.Service]) error {
	return client.Pods.On(c).Subscribe(ctx, func(old, current *corev1.Pod) {
		if !podstate.Changed(old, current) && slices.Equal(old.Status.PodIPs, current.Status.PodIPs) {
			return
		}
		if addressable(current) {
			WakeFor(ctx, loop, current)
		}
		if addressable(old) && (!addressable(current) || !maps.Equal(old.Labels, current.Labels)) {
			WakeFor(ctx, loop, old)
		}
	})
}

// WakeFor adds to a loop each Service that selects a pod. A handler may call it.
func WakeFor(ctx context.Context, loop *controller.Loop[*corev1.Service], pod *corev1.Pod) {
	for _, key := range labelKeys(pod.Namespace, pod.Labels) {
		services, _ := loop.Objects.Lookup(ctx, servicesByLabel, key) // read from memory
		for _, service := range services {
			if labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
				loop.Add(controller.KeyOf(service))
			}
		}
	}
}
