package job

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/pinnace-k8s/pinnace/internal/controller/jobstate"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line overrides it

func TestIndexesAgreeWithAPlainSet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(label string) (runs indexes, plain sets.Set[int]) {
			members := rapid.SliceOf(rapid.IntRange(0, 30)).Draw(t, label)
			for _, index := range members {
				runs.add(index)
			}
			return runs, sets.New(members...)
		}
		a, plainA := draw("a")
		b, plainB := draw("b")
		if a.count() != plainA.Len() || a.overlap(b) != plainA.Intersection(plainB).Len() || !slices.Equal(parseIndexes(a.String(), 31), a) {
			t.Fatalf("%s and %s disagree with %v and %v", a, b, sets.List(plainA), sets.List(plainB))
		}
	})
}

func TestParseIndexes(t *testing.T) {
	for text, want := range map[string]string{"": "", "1,2": "1,2", "1,2,3,5": "1-3,5", "x,2-1,4": "4", "5-20,30": "5-9"} {
		if got := parseIndexes(text, 10).String(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// However pods end or vanish, and wherever a sync is cut short, each one that ends is counted exactly once.
func TestEveryPodIsCountedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := &batchv1.Job{Spec: batchv1.JobSpec{
			Completions: new(rapid.Int32Range(1, 8).Draw(t, "completions")), Parallelism: new(rapid.Int32Range(1, 4).Draw(t, "parallelism")),
		}}
		if rapid.Bool().Draw(t, "indexed") {
			job.Spec.CompletionMode = new(batchv1.IndexedCompletion)
			if rapid.Bool().Draw(t, "per index") {
				job.Spec.BackoffLimitPerIndex = new(int32(1000))
			}
		}
		var pods []*corev1.Pod
		var created, failed int32
		now := time.Now()
		for step := 0; jobstate.Outcome(job) == nil; step++ {
			if step > 200 {
				t.Fatalf("the Job does not finish: %+v", job.Status)
			}
			calm := step > 30
			now = now.Add(lastDelay)
			next := decide(job, slices.Clone(pods), time.Time{}, metav1.NewTime(now))
			job.Status = next.status
			for _, pod := range next.release {
				if calm || rapid.Bool().Draw(t, "released") {
					pod.Finalizers = nil
				}
			}
			for _, a := range next.create {
				pod := newPod(job, a)
				pod.UID, created = types.UID(fmt.Sprint(created)), created+1
				pods = append(pods, pod)
			}
			pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !tracked(pod) && rapid.Bool().Draw(t, "removed") })
			for _, pod := range pods {
				if podlife.Finished(pod) {
					continue
				}
				if pod.Status.Phase = corev1.PodSucceeded; !calm {
					pod.Status.Phase = rapid.SampledFrom([]corev1.PodPhase{corev1.PodRunning, corev1.PodFailed, corev1.PodSucceeded}).Draw(t, "phase")
				}
				if pod.Status.Phase == corev1.PodFailed {
					failed++
				}
			}
		}
		if s := job.Status; s.Succeeded != *job.Spec.Completions || s.Failed != failed || created != s.Succeeded+failed {
			t.Fatalf("%d pods were created and %d failed, but the status is %+v", created, failed, s)
		}
	})
}

func TestBackoffDoublesAndASuccessResetsIt(t *testing.T) {
	var b backoff
	began := time.Now()
	finish := func(second int, phase corev1.PodPhase) time.Time {
		at := metav1.NewTime(began.Add(time.Duration(second) * time.Second))
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(second)), CreationTimestamp: at}, Status: corev1.PodStatus{Phase: phase}}
		return b.observe(&batchv1.Job{}, []*corev1.Pod{pod, pod})
	}
	for second, want := range []int{10, 20, 40, 80, 160, 320, 600, 600, 600} {
		if got := int(finish(second, corev1.PodFailed).Sub(began).Seconds()) - second; got != want {
			t.Errorf("failure %d delays by %d s, want %d", second+1, got, want)
		}
	}
	if got := finish(100, corev1.PodSucceeded); !got.IsZero() {
		t.Errorf("after a success the next pod waits until %v", got)
	}
}

func TestADeletedPodIsReplacedAsThePolicySays(t *testing.T) {
	for policy, want := range map[batchv1.PodReplacementPolicy]int{batchv1.TerminatingOrFailed: 1, batchv1.Failed: 0} {
		job := &batchv1.Job{Spec: batchv1.JobSpec{PodReplacementPolicy: &policy}}
		pod := newPod(job, attempt{})
		pod.DeletionTimestamp = new(metav1.Now())
		next := decide(job, []*corev1.Pod{pod}, time.Time{}, metav1.Now())
		if len(next.create) != want || len(next.status.UncountedTerminatedPods.Failed) != want || *next.status.Terminating != 1 {
			t.Errorf("%s: %d pods are created, want %d; status %+v", policy, len(next.create), want, next.status)
		}
	}
}
