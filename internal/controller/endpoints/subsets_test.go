package endpoints

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestTruncatedEndpointsKeepFollowingTheirPods(t *testing.T) {
	service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{TargetPort: intstr.FromInt32(80)}}}}
	pods := make([]*corev1.Pod, 1100)
	for i := range pods {
		pods[i] = &corev1.Pod{Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: fmt.Sprintf("10.0.%d.%d", i/250, i%250)}}}}
	}
	var stored *corev1.Endpoints
	for _, step := range []struct {
		pods, ready, wantNotReady int
		annotation                string
	}{{1100, 900, 100, "truncated"}, {1100, 950, 50, "truncated"}, {1000, 950, 50, ""}} {
		for _, pod := range pods[:step.ready] {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		wanted := endpointsFor(service, pods[:step.pods], stored)
		if stored != nil && upToDate(stored, wanted) {
			t.Fatalf("%+v: the change is not written", step)
		}
		stored = wanted
		subset, annotation := stored.Subsets[0], stored.Annotations[corev1.EndpointsOverCapacity]
		if len(subset.Addresses) != step.ready || len(subset.NotReadyAddresses) != step.wantNotReady || annotation != step.annotation {
			t.Errorf("%+v: got %d ready, %d not ready, annotation %q", step, len(subset.Addresses), len(subset.NotReadyAddresses), annotation)
		}
	}
}
