package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/eviction"
	"github.com/pinnace-k8s/pinnace/internal/agent/imagegc"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

const (
	// lookInterval is the longest time for which a node with pods goes unmeasured.
	lookInterval = 10 * time.Second
	// After a walk through the pods' files, the node rests so many times as long before the next.
	restPerWalk = 20
)

// A warden keeps a real node from running short. It looks when the node renews its lease, and so has no tick of its own.
type warden struct {
	node     *node
	gauge    Gauge
	settings *nodeconfig.Settings
	chores   *queue.Queue[chore]

	conditions atomic.Pointer[[]corev1.NodeConditionType]
	evicting   atomic.Int32 // counts the pods whose share is not yet free

	watcher  *eviction.Watcher // belongs to relieve
	nextWalk time.Time         // belongs to enforceLimits

	imagesMu sync.Mutex
	images   imagegc.Collector
}

type chore int

const (
	relieve chore = iota
	enforceLimits
	collectImages
)

// newWarden returns nil for a machine that cannot run short. Otherwise it has taken its first look.
func newWarden(ctx context.Context, n *node) *warden {
	gauge, ok := n.machine.(Gauge)
	if !ok {
		return nil
	}
	settings := n.agent.Settings
	w := &warden{node: n, gauge: gauge, settings: settings, watcher: eviction.NewWatcher(settings), images: imagegc.Collector{
		Images: n.runtime, Settings: settings, Wanted: n.wantedImages,
		Space: func(ctx context.Context) *disk.Space { return gauge.Measure(ctx).ImageFS },
	}}
	steps := []func(context.Context) error{relieve: w.relieve, enforceLimits: w.enforceLimits, collectImages: w.collectImages}
	w.chores = queue.New(n.agent.Queues.RealTime(), "node pressure", len(steps), func(ctx context.Context, c chore) error { return steps[c](ctx) })
	_, pressures := w.watcher.Observe(&stats.Sample{Node: gauge.Measure(ctx)}, 0, time.Now())
	w.conditions.Store(&pressures)
	return w
}

// pressures returns the node's pressure conditions that hold.
func (w *warden) pressures() []corev1.NodeConditionType {
	if w == nil {
		return nil
	}
	return *w.conditions.Load()
}

// look is called at each heartbeat.
func (w *warden) look() {
	if w == nil {
		return
	}
	w.chores.Add(relieve)
	if w.images.Active() {
		w.chores.Add(collectImages)
	}
}

func (w *warden) relieve(ctx context.Context) error {
	if _, draining := w.node.mode(); draining != nil {
		return nil
	}
	if w.node.hasPods() {
		w.chores.Add(enforceLimits)
		if w.settings.NodeLeaseDurationSeconds > nodeconfig.Default().NodeLeaseDurationSeconds {
			w.chores.AddAfter(relieve, lookInterval)
		}
	}
	shortages, err := w.observe(ctx)
	if len(shortages) == 0 || w.evicting.Load() > 0 {
		return err
	}
	w.node.events.Warning(w.node.reference(), "EvictionThresholdMet", "Attempting to reclaim %s", shortages[0].Resource)
	if shortages[0].OnDisk() {
		w.reclaim(ctx, shortages[0])
		if shortages, err = w.observe(ctx); len(shortages) == 0 {
			return err
		}
	}
	return w.evictFor(ctx, shortages)
}

// observe measures the node, and has its conditions brought up to date.
func (w *warden) observe(ctx context.Context) (_ []eviction.Shortage, err error) {
	sample, podsMemory := &stats.Sample{Node: w.gauge.Measure(ctx)}, int64(0)
	if w.watcher.NeedsPods() {
		if sample, err = w.node.sample(ctx, false); err != nil {
			return nil, err
		}
		allocatable := w.node.machine.Describe(ctx, nil).Allocatable
		podsMemory = allocatable.Memory().Value() + w.settings.HeldBack(nodeconfig.MemoryAvailable, int64(sample.Node.MemoryCapacity))
	}
	shortages, pressures := w.watcher.Observe(sample, podsMemory, time.Now())
	if !slices.Equal(*w.conditions.Swap(&pressures), pressures) {
		w.node.agent.reports.Add(w.node)
	}
	return shortages, nil
}

// reclaim frees the disk space that no running container needs.
func (w *warden) reclaim(ctx context.Context, shortage eviction.Shortage) {
	w.node.shedAll(ctx)
	if shortage.OnImageFS() {
		w.imagesMu.Lock()
		defer w.imagesMu.Unlock()
		w.noteImageFailure(w.images.Purge(ctx, time.Now()))
	}
}

// evictFor evicts one pod for the most urgent shortage. The next waits until that pod's share is free.
func (w *warden) evictFor(ctx context.Context, shortages []eviction.Shortage) error {
	shortage := shortages[0]
	pods, err := w.node.measurePods(ctx, shortage.OnDisk(), func(pod *corev1.Pod) bool { return !eviction.Exempt(pod) })
	if len(pods) == 0 {
		return err
	}
	victim := shortage.Victim(pods)
	verdict := lifecycle.Eviction{Reason: lifecycle.ReasonEvicted, Message: shortage.Explain(victim), Disruption: true}
	if limit := w.settings.EvictionMaxPodGracePeriod; shortage.Soft && limit < 0 {
		verdict.MaxGrace = unlimitedGrace
	} else if shortage.Soft {
		verdict.MaxGrace = time.Duration(limit) * time.Second
	}
	w.evict(ctx, victim.Object, verdict)
	return nil
}

// enforceLimits evicts the pods that keep more on the disk than their own limits allow.
func (w *warden) enforceLimits(ctx context.Context) error {
	began := time.Now()
	if !*w.settings.LocalStorageCapacityIsolation || began.Before(w.nextWalk) {
		return nil
	}
	pods, err := w.node.measurePods(ctx, true, func(pod *corev1.Pod) bool { return eviction.LimitsStorage(pod) && !eviction.Exempt(pod) })
	w.nextWalk = time.Now().Add(restPerWalk * time.Since(began))
	for i, pod := range pods {
		if message := eviction.Overrun(&pods[i]); message != "" {
			w.evict(ctx, pod.Object, lifecycle.Eviction{Reason: lifecycle.ReasonEvicted, Message: message})
		}
	}
	return err
}

func (w *warden) evict(ctx context.Context, pod *corev1.Pod, verdict lifecycle.Eviction) {
	w.evicting.Add(1)
	w.node.agent.tasks.Add(&task{run: func() {
		freed := w.node.evict(ctx, pod, verdict)
		if w.evicting.Add(-1) == 0 && freed {
			w.chores.Add(relieve)
		}
	}})
}

func (n *node) hasPods() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.claims) > 0
}
