package scheduler

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/podcondition"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// maxEventMessage is the longest note that the events API accepts.
const maxEventMessage = 1024

// reporter tells users why their pods have no node. When attempts outrun the writes, only the latest is told.
type reporter struct {
	pods   client.Typed[*corev1.Pod]
	clock  clock.PassiveClock
	writes *queue.Queue[types.UID]
	// tracksGenerations makes a condition say which generation of the pod it is about.
	tracksGenerations bool

	mu     sync.Mutex
	latest map[types.UID]*report
}

type report struct {
	pod                        *corev1.Pod
	events                     *events.Recorder
	reason, message, nominated string
	announced                  bool // its event has been recorded
}

func newReporter(config Config) *reporter {
	r := &reporter{pods: client.Pods.On(config.Client), clock: config.Clock, latest: map[types.UID]*report{}}
	r.tracksGenerations = config.Release.Enabled("PodObservedGenerationTracking")
	r.writes = queue.New(config.Queues, "scheduler conditions", reportWorkers, r.write)
	return r
}

func (r *reporter) report(c *candidate, reason, message string) {
	r.mu.Lock()
	r.latest[c.pod.UID] = &report{pod: c.pod.Pod, events: c.profile.events, reason: reason, message: message, nominated: c.nominated}
	r.mu.Unlock()
	r.writes.Add(c.pod.UID)
}

func (r *reporter) write(ctx context.Context, uid types.UID) error {
	r.mu.Lock()
	news := r.latest[uid]
	r.mu.Unlock()
	if news == nil {
		return nil
	}
	if !news.announced {
		news.announced = true
		note := news.message
		if len(note) > maxEventMessage {
			note = strings.ToValidUTF8(note[:maxEventMessage-4], "") + " ..."
		}
		news.events.Warning(events.About(client.Pods.Resource, news.pod), "FailedScheduling", "%s", note)
	}
	condition := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: news.reason, Message: news.message}
	if r.tracksGenerations {
		condition.ObservedGeneration = news.pod.Generation
	}
	err := changeStatus(ctx, r.pods, news.pod, func(pod *corev1.Pod) bool {
		moved := pod.Status.NominatedNodeName != news.nominated
		pod.Status.NominatedNodeName = news.nominated
		// A later attempt may have bound the pod, and then this is stale.
		return pod.Spec.NodeName == "" && (podcondition.Set(pod, condition, r.clock.Now()) || moved)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && r.latest[uid] == news {
		delete(r.latest, uid)
	}
	return err
}

// changeStatus writes an edit of the pod's current status, unless edit returns false or the pod is gone.
func changeStatus(ctx context.Context, pods client.Typed[*corev1.Pod], target *corev1.Pod, edit func(*corev1.Pod) bool) error {
	pod, err := pods.Get(ctx, target.Namespace, target.Name)
	for err == nil && pod.UID == target.UID {
		if pod = pod.DeepCopy(); !edit(pod) {
			return nil
		}
		if _, err = pods.UpdateStatus(ctx, pod); !apierrors.IsConflict(err) {
			break
		}
		pod, err = pods.GetLatest(ctx, target.Namespace, target.Name)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
