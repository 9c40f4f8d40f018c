package verticalscaling

import (
	"cmp"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

const (
	mebibyte = 1 << 20
	// peakInterval is the time of which each pod's highest use of memory makes one sample.
	peakInterval = 24 * time.Hour
)

// usage is what one container has used, in all of an autoscaler's pods.
type usage struct {
	cpu, peaks  histogram // peaks has the intervals that are over
	first, last time.Time
	samples     int64
	pods        map[types.UID]*podUsage
	// restoredAt is when the checkpoint that it came from was written. OOM kills until then have been counted.
	restoredAt time.Time
}

type podUsage struct {
	sampled, killed time.Time
	peak            int64
	peakSince       time.Time
	// size is the memory that the container may use. It had earlierSize until some time before resized.
	size, earlierSize int64
	resized           time.Time
}

func newUsage() *usage {
	return &usage{cpu: newHistogram(10), peaks: newHistogram(1e7), pods: map[types.UID]*podUsage{}}
}

func (u *usage) of(pod types.UID) *podUsage {
	if u.pods[pod] == nil {
		u.pods[pod] = &podUsage{}
	}
	return u.pods[pod]
}

// record counts a measurement once, however often it is reported.
func (u *usage) record(pod types.UID, used corev1.ResourceList, measured, now time.Time) {
	p := u.of(pod)
	if !measured.After(p.sampled) {
		return
	}
	if now.Sub(p.peakSince) >= peakInterval {
		u.closeInterval(p, now)
	}
	p.sampled, p.peak = measured, max(p.peak, sizing.Amount(used, corev1.ResourceMemory), 1)
	u.cpu.add(sizing.Amount(used, corev1.ResourceCPU), 1, now)
	if u.samples == 0 {
		u.first = now
	}
	u.samples, u.last = u.samples+1, now
}

func (u *usage) closeInterval(p *podUsage, now time.Time) {
	if p.peak > 0 {
		u.peaks.add(p.peak, 1, now)
	}
	p.peak, p.peakSince = 0, now
}

// retire keeps only the peaks of the pods that are gone.
func (u *usage) retire(exists func(types.UID) bool, now time.Time) {
	for uid, p := range u.pods {
		if !exists(uid) {
			u.closeInterval(p, now)
			delete(u.pods, uid)
		}
	}
}

func (u *usage) recordSize(pod types.UID, size int64, now time.Time) {
	if p := u.of(pod); p.size != size {
		p.earlierSize, p.size, p.resized = cmp.Or(p.size, size), size, now
	}
}

// recordKill counts an OOM kill once, as a need for more than the container had. It reports whether the kill was new.
func (u *usage) recordKill(pod types.UID, killed time.Time, policy vpa.ContainerPolicy, now time.Time) bool {
	p := u.of(pod)
	if !killed.After(p.killed) || !killed.After(u.restoredAt) {
		return false
	}
	ratio, step := 1.2, 100.0*mebibyte
	if policy.OOMBumpUpRatio != nil {
		ratio = policy.OOMBumpUpRatio.AsApproximateFloat64()
	}
	if policy.OOMMinBumpUp != nil {
		step = policy.OOMMinBumpUp.AsApproximateFloat64()
	}
	// A kill that may have come before a raise must not be answered with another.
	had := p.size
	if !killed.After(p.resized) {
		had = min(had, p.earlierSize)
	}
	used := float64(max(had, p.peak))
	needed := min(max(used*ratio, used+step), math.MaxInt64/2)
	// One kill among many pods must still move the percentile that is recommended.
	weight := 1.0
	if memory := u.memory(now); memory.percentile(targetPercentile) < needed {
		weight = max(weight, memory.total()/4)
	}
	u.peaks.add(int64(needed), weight, now)
	p.killed = killed
	return true
}

// memory adds the peaks so far to those of the intervals that are over.
func (u *usage) memory(now time.Time) histogram {
	memory := u.peaks.clone()
	for _, p := range u.pods {
		if p.peak > 0 {
			memory.add(p.peak, 1, now)
		}
	}
	return memory
}

func (u *usage) save(now time.Time) vpa.CheckpointStatus {
	memory := u.memory(now)
	return vpa.CheckpointStatus{
		Version: vpa.CheckpointVersion, LastUpdateTime: metav1.NewTime(now), CPUHistogram: u.cpu.save(), MemoryHistogram: memory.save(),
		FirstSampleStart: metav1.NewTime(u.first), LastSampleStart: metav1.NewTime(u.last), TotalSamplesCount: u.samples,
	}
}

func restoreUsage(saved vpa.CheckpointStatus) *usage {
	u := newUsage()
	u.cpu.load(saved.CPUHistogram)
	u.peaks.load(saved.MemoryHistogram)
	u.first, u.last, u.samples = saved.FirstSampleStart.Time, saved.LastSampleStart.Time, max(saved.TotalSamplesCount, 0)
	u.restoredAt = saved.LastUpdateTime.Time
	return u
}
