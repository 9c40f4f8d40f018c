package horizontalscaling

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The other rules are compared with Kubernetes in test/workloads.

func TestATargetWithNoPodsFollowsItsMetric(t *testing.T) {
	for value, want := range map[int64]int32{0: 0, 1: 1, 25: 3} {
		if got, err := (fleet{}).byTotal(value, 10); got != want || err != nil {
			t.Errorf("a total of %d gives %d replicas and %v, want %d", value, got, err, want)
		}
		if got, share := (fleet{}).byShare(value, 10, 0); got != want || share != value {
			t.Errorf("sharing %d gives %d replicas with %d each, want %d", value, got, share, want)
		}
	}
}

func TestAHugeMetricAsksForTheMost(t *testing.T) {
	value := thousandths(resource.MustParse("7Ei"), resource.MustParse("1e30"))
	got, average, err := fleet{replicas: 1, pods: []*corev1.Pod{{}}}.byAverage(map[string]reading{"": {value: value}}, "", 1)
	if got != math.MaxInt32 || average <= 0 || err != nil {
		t.Errorf("got %d replicas for an average of %d, and %v", got, average, err)
	}
}
