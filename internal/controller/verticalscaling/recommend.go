package verticalscaling

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

const (
	targetPercentile = 0.9
	upperPercentile  = 0.95
	margin           = 1.15
	// The least that is recommended for a pod, shared among its containers.
	leastMillicores = 25
	leastMemory     = 250 * mebibyte
)

// recommend sizes one of a pod's containers. The target is the 90th percentile with a margin. A request is too low once
// that margin is used up, and too high once it is a further margin above what the 95th percentile would call for. The
// gap between the two keeps a pod from being changed back and forth. It is wider while there is little history.
func (u *usage) recommend(container string, containers int, policy vpa.ContainerPolicy, now time.Time) vpa.ContainerRecommendation {
	r := vpa.ContainerRecommendation{
		ContainerName: container,
		Target:        corev1.ResourceList{}, LowerBound: corev1.ResourceList{}, UpperBound: corev1.ResourceList{}, UncappedTarget: corev1.ResourceList{},
	}
	headroom := margin * (margin + doubt(u.last.Sub(u.first), u.samples))
	size := func(name corev1.ResourceName, h histogram, least, unit float64) {
		if !policy.Controls(name) || len(h.weights) == 0 {
			return
		}
		amount := func(value float64) int64 { return int64(math.Ceil(max(value, least)/unit) * unit) }
		set := func(list corev1.ResourceList, value float64) {
			list[name] = sizing.Quantity(name, sizing.Allowed(policy, name, amount(value)))
		}
		usual := h.percentile(targetPercentile)
		r.UncappedTarget[name] = sizing.Quantity(name, amount(usual*margin))
		set(r.Target, usual*margin)
		set(r.LowerBound, usual)
		set(r.UpperBound, max(h.percentile(upperPercentile)*headroom, least*margin))
	}
	size(corev1.ResourceCPU, u.cpu, leastMillicores/float64(containers), 1)
	size(corev1.ResourceMemory, u.memory(now), leastMemory/float64(containers), mebibyte)
	return r
}

// doubt is 1 after a minute of samples, and halves as their time doubles. It falls in steps and then to nothing, so
// that steady usage gives a steady status.
func doubt(span time.Duration, samples int64) float64 {
	observed := max(min(span.Minutes()+period.Minutes(), float64(samples)*period.Minutes()), period.Minutes())
	if observed >= 16 {
		return 0
	}
	return math.Exp2(-math.Floor(math.Log2(observed) + 1e-9))
}
