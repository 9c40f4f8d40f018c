package deployment

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line overrides it

// A rollout, whose pods become available in any order, keeps within its limits and ends.
func TestRollingUpdateKeepsItsLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replicas := rapid.Int32Range(1, 30).Draw(t, "replicas")
		surge := rapid.Int32Range(0, 5).Draw(t, "surge")
		unavailable := rapid.Int32Range(max(1-surge, 0), 5).Draw(t, "unavailable")
		d := newDeployment(replicas, surge, unavailable)
		sets := []*appsv1.ReplicaSet{oldSet("old", replicas, replicas, replicas+surge)}
		for range 10 * replicas {
			r := newRollout(d, sets, metav1.Now())
			if r.step(); r.complete() {
				return
			}
			d.Status, sets = r.status, nil
			var available int32
			for _, m := range r.all() {
				set := m.ReplicaSet
				set.Status.Replicas, set.Status.AvailableReplicas = m.size(), m.available()
				available += m.available()
				if m == r.current && m.available() < m.size() {
					set.Status.AvailableReplicas = rapid.Int32Range(m.available()+1, m.size()).Draw(t, "available")
				}
				sets = append(sets, set)
			}
			if total := totalSize(r.all()); total > replicas+surge || available < replicas-unavailable {
				t.Fatalf("%d pods, %d of them available", total, available)
			}
		}
		t.Fatalf("the rollout did not end: %+v", d.Status)
	})
}

func TestProportionalScaling(t *testing.T) {
	for _, test := range []struct {
		replicas int32
		want     [2]int32
	}{{15, [2]int32{11, 7}}, {5, [2]int32{5, 3}}, {0, [2]int32{0, 0}}} {
		r := newRollout(newDeployment(test.replicas, 3, 2), []*appsv1.ReplicaSet{oldSet("a", 8, 10, 13), oldSet("b", 5, 10, 13)}, metav1.Now())
		r.step()
		if got := [2]int32{r.old[0].size(), r.old[1].size()}; got != test.want || r.current != nil {
			t.Errorf("8 and 5 of 10 scaled to %d: got %v, want %v and no new set", test.replicas, got, test.want)
		}
	}
}

func TestRevisionHistoryIsBounded(t *testing.T) {
	var list string
	for revision := range int64(1000) {
		list = appendRevision(list, revision+1)
	}
	if len(list) > maxRevisionHistoryLength || !strings.HasPrefix(list, "501,502,") || !strings.HasSuffix(list, ",999,1000") {
		t.Errorf("got %d characters: %s", len(list), list)
	}
}

func newDeployment(replicas, surge, unavailable int32) *appsv1.Deployment {
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{}, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Hostname: "new"}},
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable)),
		}},
	}}
}

func oldSet(name string, replicas, desired, allowed int32) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{
			desiredReplicasAnnotation: fmt.Sprint(desired), maxReplicasAnnotation: fmt.Sprint(allowed),
		}},
		Spec:   appsv1.ReplicaSetSpec{Replicas: &replicas},
		Status: appsv1.ReplicaSetStatus{Replicas: replicas, AvailableReplicas: replicas},
	}
}
