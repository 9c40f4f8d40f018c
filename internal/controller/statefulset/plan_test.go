package statefulset

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestDecide(t *testing.T) {
	inParallel := func(set *appsv1.StatefulSet) { set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement }
	twoAtOnce := func(set *appsv1.StatefulSet) {
		inParallel(set)
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{MaxUnavailable: new(intstr.FromInt32(2))}
	}
	// A set wants three pods. One letter a pod: Ready, Unready, Terminating, Failed, Old and ready, or missing.
	for _, test := range []struct {
		pods   string
		change func(*appsv1.StatefulSet)
		want   string
	}{
		{"", nil, "+0"},
		{"", inParallel, "+0 +1 +2"},
		{"U", nil, ""},
		{"R.R", nil, "+1"},
		{"RFR", nil, "-1"},
		{"RRRRR", nil, "-4"},
		{"RRRRT", nil, ""},
		{"RURRR", nil, ""},
		{"RRRRU", nil, "-4"},
		{"RRRUU", nil, ""},
		{"RURRR", inParallel, "-3 -4"},
		{"OOO", nil, "-2"},
		{"OOU", inParallel, ""},
		{"OOOR", nil, "-3"},
		{"OOO", twoAtOnce, "-2 -1"},
		{"UOO", twoAtOnce, "-2"},
	} {
		set := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}}
		if test.change != nil {
			test.change(set)
		}
		next := decide(set, podsFrom(test.pods), "new", time.Now())
		var steps []string
		for _, ordinal := range next.create {
			steps = append(steps, fmt.Sprint("+", ordinal))
		}
		for _, pod := range next.delete {
			steps = append(steps, fmt.Sprint("-", ordinalOf(pod)))
		}
		if got := strings.Join(steps, " "); got != test.want {
			t.Errorf("%q with policy %q: got %q, want %q", test.pods, set.Spec.PodManagementPolicy, got, test.want)
		}
	}
}

func podsFrom(letters string) (pods []*corev1.Pod) {
	for ordinal, letter := range letters {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("db-", ordinal), Labels: map[string]string{appsv1.StatefulSetRevisionLabel: "new"}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		switch letter {
		case '.':
			continue
		case 'U':
			pod.Status.Conditions = nil
		case 'T':
			pod.DeletionTimestamp = new(metav1.Now())
		case 'F':
			pod.Status.Phase = corev1.PodFailed
		case 'O':
			pod.Labels = nil
		}
		pods = append(pods, pod)
	}
	return pods
}
