package nodeconfig

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A Signal is something of which a node can run short.
type Signal string

// The signals. Writable layers are on the images' file system, so containerfs and imagefs measure the same.
const (
	MemoryAvailable            Signal = "memory.available"
	AllocatableMemoryAvailable Signal = "allocatableMemory.available"
	NodeFSAvailable            Signal = "nodefs.available"
	NodeFSInodesFree           Signal = "nodefs.inodesFree"
	ImageFSAvailable           Signal = "imagefs.available"
	ImageFSInodesFree          Signal = "imagefs.inodesFree"
	ContainerFSAvailable       Signal = "containerfs.available"
	ContainerFSInodesFree      Signal = "containerfs.inodesFree"
	PIDAvailable               Signal = "pid.available"
)

// signals are in the order in which shortages are dealt with.
var signals = []Signal{
	MemoryAvailable, AllocatableMemoryAvailable, NodeFSAvailable, NodeFSInodesFree, ImageFSAvailable, ImageFSInodesFree,
	ContainerFSAvailable, ContainerFSInodesFree, PIDAvailable,
}

// An Amount is a quantity, or a percentage of a capacity.
type Amount struct {
	Quantity int64
	Percent  float64
}

// Of returns the amount for a capacity.
func (a Amount) Of(capacity int64) int64 { return a.Quantity + int64(float64(capacity)*a.Percent/100) }

// A Threshold says when pods are evicted.
type Threshold struct {
	Signal Signal
	Below  Amount
	// Reclaim is how far above Below the signal must rise before eviction ends.
	Reclaim Amount
	// Soft thresholds must be passed for the whole of Grace.
	Soft  bool
	Grace time.Duration
}

// Thresholds returns those in force, the most urgent first.
func (s *Settings) Thresholds() []Threshold { return s.thresholds(new(faults)) }

// HeldBack returns how much of a capacity the signal's hard threshold keeps from being allocatable.
func (s *Settings) HeldBack(signal Signal, capacity int64) int64 {
	for _, t := range s.Thresholds() {
		if t.Signal == signal && !t.Soft {
			return min(t.Below.Of(capacity), capacity)
		}
	}
	return 0
}

func (s *Settings) thresholds(f *faults) (all []Threshold) {
	reclaim := amounts(f, "evictionMinimumReclaim", s.EvictionMinimumReclaim)
	hard, soft := amounts(f, "evictionHard", s.EvictionHard), amounts(f, "evictionSoft", s.EvictionSoft)
	_, own := hard[AllocatableMemoryAvailable]
	if reserved := s.KubeReserved["memory"]+s.SystemReserved["memory"] != ""; reserved && !own && slices.Contains(s.EnforceNodeAllocatable, "pods") {
		hard[AllocatableMemoryAvailable], reclaim[AllocatableMemoryAvailable] = hard[MemoryAvailable], reclaim[MemoryAvailable]
	}
	inForce := func(a Amount) bool { return a != Amount{} && a.Percent != 100 }
	for _, signal := range signals {
		if inForce(hard[signal]) {
			all = append(all, Threshold{Signal: signal, Below: hard[signal], Reclaim: reclaim[signal]})
		}
		if inForce(soft[signal]) {
			grace, err := time.ParseDuration(s.EvictionSoftGracePeriod[string(signal)])
			f.unless(err == nil && grace >= 0, "evictionSoft %s needs a duration, such as 1m30s, in evictionSoftGracePeriod", signal)
			all = append(all, Threshold{Signal: signal, Below: soft[signal], Reclaim: reclaim[signal], Soft: true, Grace: grace})
		}
	}
	return all
}

func amounts(f *faults, field string, texts map[string]string) map[Signal]Amount {
	parsed := map[Signal]Amount{}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		amount, err := parseAmount(texts[name])
		f.unless(slices.Contains(signals, Signal(name)), "%s: %q is no eviction signal; choose from %v", field, name, signals)
		f.unless(err == nil, "%s %s: %v", field, name, err)
		parsed[Signal(name)] = amount
	}
	return parsed
}

func parseAmount(text string) (Amount, error) {
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		if percent, err := strconv.ParseFloat(number, 64); err == nil && percent >= 0 && percent <= 100 {
			return Amount{Percent: percent}, nil
		}
	} else if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() >= 0 {
		return Amount{Quantity: quantity.Value()}, nil
	}
	return Amount{}, fmt.Errorf("%q must be an amount such as 500Mi, or a share from 0%% to 100%%", text)
}

func (s *Settings) checkEviction(f *faults) {
	s.thresholds(f)
	high, low := *s.ImageGCHighThresholdPercent, *s.ImageGCLowThresholdPercent
	f.unless(0 <= low && low < high && high <= 100,
		"imageGCLowThresholdPercent %d must be less than imageGCHighThresholdPercent %d, and both from 0 to 100", low, high)
	oldest, youngest := s.ImageMaximumGCAge.Duration, s.ImageMinimumGCAge.Duration
	f.unless(youngest >= 0, "imageMinimumGCAge %v must not be negative", youngest)
	f.unless(oldest == 0 || oldest > youngest, "imageMaximumGCAge %v must be greater than imageMinimumGCAge %v", oldest, youngest)
}
