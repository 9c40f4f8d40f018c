package podstate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestScaleDownOrder(t *testing.T) {
	now := time.Now()
	var want []string
	var pods []*corev1.Pod
	add := func(name string, change func(*corev1.Pod)) {
		day := metav1.NewTime(now.Add(-24 * time.Hour))
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(99 - len(pods))), CreationTimestamp: day},
			Spec: corev1.PodSpec{NodeName: name, InitContainers: []corev1.Container{
				{Name: "init"}, {Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
			}},
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: day}},
				ContainerStatuses: []corev1.ContainerStatus{{}}, InitContainerStatuses: []corev1.ContainerStatus{{Name: "init"}, {Name: "sidecar"}},
			},
		}
		change(pod)
		want, pods = append(want, name), append(pods, pod)
	}
	minute := metav1.NewTime(now.Add(-time.Minute))
	add("unbound", func(p *corev1.Pod) { p.Spec.NodeName = "" })
	add("pending", func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })
	add("unknown", func(p *corev1.Pod) { p.Status.Phase = corev1.PodUnknown })
	add("not ready", func(p *corev1.Pod) { p.Status.Conditions = nil })
	add("cheap", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "-1"} })
	add("crowded", func(*corev1.Pod) {})
	add("just ready", func(p *corev1.Pod) { p.Status.Conditions[0].LastTransitionTime = minute })
	add("restarted", func(p *corev1.Pod) { p.Status.ContainerStatuses[0].RestartCount = 1 })
	add("sidecar restarted", func(p *corev1.Pod) { p.Status.InitContainerStatuses[1].RestartCount = 5 })
	add("young", func(p *corev1.Pod) { p.CreationTimestamp = minute })
	add("init restarted", func(p *corev1.Pod) { p.Status.InitContainerStatuses[0].RestartCount = 9 })
	add("costly", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "1"} })

	names := func() (names []string) {
		for _, pod := range pods {
			names = append(names, pod.Name)
		}
		return names
	}
	slices.Reverse(pods)
	SortForScaleDown(pods, append(slices.Clone(pods), &corev1.Pod{Spec: corev1.PodSpec{NodeName: "crowded"}}), now)
	if !slices.Equal(names(), want) {
		t.Errorf("for a scale-down: got %q, want %q", names(), want)
	}
	SortByProgress(pods)
	if want := slices.Concat(want[:4], want[6:10]); !slices.Equal(names()[:8], want) {
		t.Errorf("by progress: got %q, want %q first", names(), want)
	}
}
