package verticalscaling

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// trace feeds one container's usage, on a clock of its own.
type trace struct {
	*usage
	now time.Time
}

func newTrace() *trace { return &trace{newUsage(), time.Unix(1e9, 0)} }

func (t *trace) use(pod types.UID, millicores, mebibytes int64, after time.Duration) {
	t.now = t.now.Add(after)
	t.record(pod, corev1.ResourceList{
		corev1.ResourceCPU: sizing.Quantity(corev1.ResourceCPU, millicores), corev1.ResourceMemory: sizing.Quantity(corev1.ResourceMemory, mebibytes*mebibyte),
	}, t.now, t.now)
}

func (t *trace) recommended() vpa.ContainerRecommendation {
	return t.recommend("app", 1, vpa.ContainerPolicy{}, t.now)
}

func (t *trace) target() (millicores, mebibytes int64) {
	target := t.recommended().Target
	return sizing.Amount(target, corev1.ResourceCPU), sizing.Amount(target, corev1.ResourceMemory) / mebibyte
}

func TestOldUsageFades(t *testing.T) {
	usage := newTrace()
	for range 5 * 24 {
		usage.use("a", 2000, 4000, time.Hour)
	}
	// A tenth of the weight is left after 3.3 half-lives.
	for hour := 1; hour <= 6*24; hour++ {
		usage.use("a", 100, 400, time.Hour)
		if cpu, _ := usage.target(); hour <= 3*24 && cpu < 2300 || hour >= 4*24 && cpu > 135 {
			t.Fatalf("after %d quiet hours the target is %dm", hour, cpu)
		}
	}
	if _, memory := usage.target(); memory > 500 {
		t.Errorf("after six quiet days the target is %dMi", memory)
	}
}

func TestUsageThatVariesAroundALevelSettles(t *testing.T) {
	shapes := map[string]func(*rand.Rand) int64{
		"noisy": func(r *rand.Rand) int64 { return 200 + r.Int64N(400) },
		// The bursts take just the share of time that makes the target jump between the two levels.
		"bursts":       func(r *rand.Rand) int64 { return 100 + 900*(r.Int64N(10)/9) },
		"at the floor": func(r *rand.Rand) int64 { return 10 + r.Int64N(12) },
	}
	for name, shape := range shapes {
		for seed := range uint64(10) {
			random, usage, request, lateChanges := rand.New(rand.NewPCG(seed, 1)), newTrace(), int64(0), 0
			for round := range 1000 {
				usage.use("a", shape(random), 100, period)
				r := usage.recommended()
				if request < sizing.Amount(r.LowerBound, corev1.ResourceCPU) || request > sizing.Amount(r.UpperBound, corev1.ResourceCPU) {
					if request = sizing.Amount(r.Target, corev1.ResourceCPU); time.Duration(round)*period > 20*time.Minute {
						lateChanges++
					}
				}
			}
			if lateChanges > 1 {
				t.Errorf("%s, seed %d: %d changes after the first 20 minutes", name, seed, lateChanges)
			}
		}
	}
}

func TestOneKillAmongManyPodsRaisesMemory(t *testing.T) {
	for want, policy := range map[int64]vpa.ContainerPolicy{
		1200: {},
		3000: {OOMBumpUpRatio: new(resource.MustParse("3"))},
		2024: {OOMMinBumpUp: new(resource.MustParse("1Gi"))},
	} {
		usage := newTrace()
		for pod := range 50 {
			usage.use(types.UID(fmt.Sprint(pod)), 100, 400, time.Second)
		}
		killed := usage.now
		// The kill is seen only after a raise, which it says nothing about.
		usage.recordSize("0", 1000*mebibyte, killed.Add(-period))
		usage.recordSize("0", 8000*mebibyte, killed)
		if !usage.recordKill("0", killed, policy, usage.now) {
			t.Fatal("the kill was not counted")
		}
		if _, memory := usage.target(); float64(memory) < float64(want)*margin || float64(memory) > float64(want)*margin*1.07 {
			t.Errorf("the target is %dMi, want %dMi and the margin", memory, want)
		}
		if usage.recordKill("0", killed, policy, usage.now) || restoreUsage(usage.save(usage.now)).recordKill("0", killed, policy, usage.now) {
			t.Error("the kill was counted again")
		}
	}
}

func TestACheckpointGivesTheSameRecommendation(t *testing.T) {
	random, usage := rand.New(rand.NewPCG(1, 1)), newTrace()
	for range 500 {
		usage.use(types.UID(fmt.Sprint(random.IntN(7))), random.Int64N(3000), 300+random.Int64N(3000), 10*time.Minute)
	}
	saved := usage.save(usage.now)
	saved.CPUHistogram.BucketWeights["nonsense"], saved.CPUHistogram.BucketWeights["9999"], saved.CPUHistogram.BucketWeights["170"] = heaviest, heaviest, -heaviest
	if got, want := (&trace{restoreUsage(saved), usage.now}).recommended(), usage.recommended(); !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChangedPodIsValidAndNeedsNoFurtherChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cpu := func(millicores int64) corev1.ResourceList {
		if millicores == 0 {
			return nil
		}
		return corev1.ResourceList{corev1.ResourceCPU: sizing.Quantity(corev1.ResourceCPU, millicores)}
	}
	for range 5000 {
		least := 1 + random.Int64N(100)
		request := least + random.Int64N(500)
		limit := request + random.Int64N(3*request+1)
		most := limit + random.Int64N(2000)
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: cpu(request), Limits: cpu(limit)}}}}}
		ranges := []*corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type: []corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod}[random.IntN(2)], Min: cpu(least), Max: cpu(most), MaxLimitRequestRatio: cpu(4000),
		}}}}}
		a := &vpa.Autoscaler{}
		a.Spec.ResourcePolicy.ContainerPolicies = []vpa.ContainerPolicy{{ContainerName: "*", ControlledValues: []string{"", vpa.RequestsOnly}[random.IntN(2)]}}
		a.Status.Recommendation.ContainerRecommendations = []vpa.ContainerRecommendation{{ContainerName: "app", Target: cpu(1 + random.Int64N(3000))}}

		changes := sizing.Changes(a, pod, ranges)
		sizing.Apply(pod, changes)
		resources := pod.Spec.Containers[0].Resources
		newRequest, newLimit := resources.Requests.Cpu().MilliValue(), resources.Limits.Cpu().MilliValue()
		if again := sizing.Changes(a, pod, ranges); len(again) > 0 || newRequest < least || newLimit < newRequest || newLimit > min(most, 4*newRequest) {
			t.Fatalf("%d/%d within %d to %d became %d/%d by %+v, and then needs %+v", request, limit, least, most, newRequest, newLimit, changes, again)
		}
	}
}
