package horizontalscaling

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/podlife"
)

var errNoPods = errors.New("no pods returned by selector while calculating replica count")

// reading is one pod's value of a metric. All values in this package are in thousandths.
type reading struct {
	value  int64
	at     time.Time
	window time.Duration
}

// fleet is a target's pods at one moment. Its methods turn a metric into a number of replicas.
type fleet struct {
	settings
	pods     []*corev1.Pod
	replicas int32 // that the target asks for
	now      time.Time
}

// census sorts pods by how far their readings can be trusted.
type census struct {
	values           map[string]int64 // by pod name
	ready            int
	unready, missing []string
}

func (f fleet) count(readings map[string]reading, resource corev1.ResourceName) (census, error) {
	if len(f.pods) == 0 {
		return census{}, errNoPods
	}
	c := census{values: make(map[string]int64, len(readings))}
	for name, r := range readings {
		c.values[name] = r.value
	}
	for _, pod := range f.pods {
		r, measured := readings[pod.Name]
		switch {
		case pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed:
			delete(c.values, pod.Name)
		case pod.Status.Phase == corev1.PodPending || measured && resource == corev1.ResourceCPU && f.warmingUp(pod, r):
			delete(c.values, pod.Name)
			c.unready = append(c.unready, pod.Name)
		case !measured:
			c.missing = append(c.missing, pod.Name)
		default:
			c.ready++
		}
	}
	if len(c.values) == 0 {
		return c, errors.New("did not receive metrics for targeted pods (pods might be unready)")
	}
	return c, nil
}

// warmingUp reports whether a CPU reading may show the pod's start rather than its load.
func (f fleet) warmingUp(pod *corev1.Pod, r reading) bool {
	ready, started := podcondition.Find(pod, corev1.PodReady), pod.Status.StartTime
	if ready == nil || started == nil {
		return true
	}
	unready, changed := ready.Status == corev1.ConditionFalse, ready.LastTransitionTime.Time
	if f.now.Sub(started.Time) < f.cpuInitialization {
		return unready || r.at.Sub(changed) < r.window
	}
	return unready && changed.Sub(started.Time) < f.readinessDelay // it has never been ready
}

func (f fleet) tolerates(ratio float64) bool { return math.Abs(1-ratio) <= f.tolerance }

// propose scales by the ratio of usage to target. Pods whose usage is unknown are assumed to speak against the
// change: idle when it is upward, and at the value that busy gives when it is downward.
func (f fleet) propose(c census, ratioOf func(values map[string]int64) float64, busy func(pod string) int64) int32 {
	measured, assumed := ratioOf(c.values), maps.Clone(c.values)
	if len(c.missing) == 0 && (measured <= 1 || len(c.unready) == 0) {
		if f.tolerates(measured) {
			return f.replicas
		}
		return roundUp(measured * float64(c.ready))
	}
	if measured > 1 {
		for _, name := range slices.Concat(c.missing, c.unready) {
			assumed[name] = 0
		}
	} else if measured < 1 {
		for _, name := range c.missing {
			assumed[name] = busy(name)
		}
	}
	cautious := ratioOf(assumed)
	replicas := roundUp(cautious * float64(len(assumed)))
	if direction := cautious - 1; f.tolerates(cautious) || direction*(measured-1) < 0 || direction*float64(replicas-f.replicas) < 0 {
		return f.replicas
	}
	return replicas
}

// byAverage aims at an average value per pod.
func (f fleet) byAverage(readings map[string]reading, resource corev1.ResourceName, target int64) (replicas int32, average int64, err error) {
	c, err := f.count(readings, resource)
	if err != nil {
		return 0, 0, err
	}
	ratioOf := func(values map[string]int64) float64 { return float64(mean(values)) / float64(target) }
	return f.propose(c, ratioOf, func(string) int64 { return target }), mean(c.values), nil
}

// byUtilization aims at a percentage of what the pods request, or one container of each if it is named.
func (f fleet) byUtilization(readings map[string]reading, resource corev1.ResourceName, container string, target int32) (replicas, percent int32, average int64, err error) {
	c, err := f.count(readings, resource)
	if err != nil {
		return 0, 0, 0, err
	}
	requests := make(map[string]int64, len(f.pods))
	for _, pod := range f.pods {
		if requests[pod.Name], err = requestOf(pod, resource, container); err != nil {
			return 0, 0, 0, err
		}
	}
	maps.DeleteFunc(c.values, func(name string, _ int64) bool {
		_, known := requests[name]
		return !known
	})
	if !slices.ContainsFunc(slices.Collect(maps.Keys(c.values)), func(name string) bool { return requests[name] > 0 }) {
		return 0, 0, 0, errors.New("no metrics returned matched known pods")
	}
	ratioOf := func(values map[string]int64) float64 { return float64(percentOf(values, requests)) / float64(target) }
	busy := func(pod string) int64 { return int64(float64(requests[pod]) * float64(max(100, target)) / 100) }
	return f.propose(c, ratioOf, busy), percentOf(c.values, requests), mean(c.values), nil
}

func requestOf(pod *corev1.Pod, resource corev1.ResourceName, container string) (total int64, err error) {
	if pod.Spec.Resources != nil && container == "" {
		if request, set := pod.Spec.Resources.Requests[resource]; set {
			return request.MilliValue(), nil
		}
	}
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if container != "" && c.Name != container || i >= len(pod.Spec.Containers) && !podlife.IsSidecar(&c) {
			continue
		}
		request, set := c.Resources.Requests[resource]
		if !set {
			return 0, fmt.Errorf("missing request for %s in container %s of Pod %s", resource, c.Name, pod.Name)
		}
		total += request.MilliValue()
	}
	return total, nil
}

// byTotal aims at a value of one metric for all pods together.
func (f fleet) byTotal(value, target int64) (int32, error) {
	ratio := float64(value) / float64(target)
	switch {
	case f.replicas == 0:
		return roundUp(ratio), nil
	case f.tolerates(ratio):
		return f.replicas, nil
	case len(f.pods) == 0:
		return 0, fmt.Errorf("unable to calculate ready pods: %w", errNoPods)
	}
	ready := 0
	for _, pod := range f.pods {
		if pod.Status.Phase == corev1.PodRunning && podstate.Ready(pod) {
			ready++
		}
	}
	return roundUp(ratio * float64(ready)), nil
}

// byShare aims at a share of one metric for each of the replicas that exist.
func (f fleet) byShare(value, target int64, existing int32) (replicas int32, share int64) {
	needed := float64(value) / float64(target)
	if existing == 0 {
		return roundUp(needed), value
	}
	share = int64(math.Ceil(float64(value) / float64(existing)))
	if f.tolerates(float64(value) / (float64(target) * float64(existing))) {
		return existing, share
	}
	return roundUp(needed), share
}

// roundUp saturates, so that a huge metric asks for many replicas and not for a negative number.
func roundUp(value float64) int32 {
	if math.IsNaN(value) {
		return 0
	}
	return int32(min(max(math.Ceil(value), 0), math.MaxInt32))
}

// mean and percentOf add in floating point, which thousandths of a byte do not overflow.
func mean(values map[string]int64) int64 {
	var total float64
	for _, value := range values {
		total += float64(value)
	}
	return int64(total / float64(len(values)))
}

func percentOf(values, requests map[string]int64) int32 {
	var used, requested float64
	for name, value := range values {
		used, requested = used+float64(value), requested+float64(requests[name])
	}
	return roundUp(math.Floor(used * 100 / requested))
}
