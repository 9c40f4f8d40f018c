// Package events writes the Event objects with which components tell users what happened.
package events

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// maxPending bounds memory when events come faster than they can be written. Further ones are dropped.
const maxPending = 10000

// maxBacklog bounds the normal events that wait in all siblings together. Warnings still get in.
const maxBacklog = 50000

// Recorder writes one component's events in order, and gives way to the work that they are about. Repeats raise a
// count, and floods about one object are thinned, as in Kubernetes.
type Recorder struct {
	events     client.Typed[*corev1.Event]
	clock      *distinctClock
	queues     *queue.Group
	source     corev1.EventSource
	correlator func() *record.EventCorrelator
	flushes    *queue.Queue[struct{}]
	backlog    *atomic.Int64

	mu      sync.Mutex
	pending []*corev1.Event
}

// NewRecorder returns a recorder whose events name source as their origin.
func NewRecorder(c client.Interface, queues *queue.Group, clock clock.PassiveClock, source corev1.EventSource) *Recorder {
	r := &Recorder{events: client.Events.On(c), clock: newDistinctClock(clock), queues: queues.Background(), source: source, backlog: new(atomic.Int64)}
	r.correlator = sync.OnceValue(func() *record.EventCorrelator {
		return record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{Clock: r.clock})
	})
	r.flushes = queue.New(r.queues, source.Component+" events", 1, r.flush)
	return r
}

// Sibling returns a recorder for another source that shares this one's memory of recent events, which is its bulk.
func (r *Recorder) Sibling(c client.Interface, source corev1.EventSource) *Recorder {
	sibling := &Recorder{events: client.Events.On(c), clock: r.clock, queues: r.queues, source: source, correlator: r.correlator, backlog: r.backlog}
	sibling.flushes = queue.New(r.queues, source.Component+" events", 1, sibling.flush)
	return sibling
}

// About refers to an object as the subject of an event.
func About(resource client.Resource, obj metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: resource.GroupVersion().String(), Kind: resource.Kind,
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
	}
}

// Normal records something that went as it should.
func (r *Recorder) Normal(subject corev1.ObjectReference, reason, format string, args ...any) {
	if r.backlog.Load() < maxBacklog {
		r.record(subject, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
	}
}

// Warning records something that a user may have to act on.
func (r *Recorder) Warning(subject corev1.ObjectReference, reason, format string, args ...any) {
	r.record(subject, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (r *Recorder) record(subject corev1.ObjectReference, eventType, reason, message string) {
	now := metav1.NewTime(r.clock.Now())
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: subject.Namespace, Name: recordutil.GenerateEventName(subject.Name, now.UnixNano())},
		InvolvedObject: subject, Type: eventType, Reason: reason, Message: message,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Source: r.source, ReportingController: r.source.Component, ReportingInstance: r.source.Host,
	}
	if event.Namespace == "" {
		event.Namespace = metav1.NamespaceDefault
	}
	r.mu.Lock()
	if len(r.pending) < maxPending {
		r.pending = append(r.pending, event)
		r.backlog.Add(1)
	}
	r.mu.Unlock()
	r.flushes.Add(struct{}{})
}

func (r *Recorder) flush(ctx context.Context, _ struct{}) error {
	r.mu.Lock()
	batch := r.pending
	r.pending = nil
	r.mu.Unlock()
	for i, event := range batch {
		if ctx.Err() != nil {
			break
		}
		r.queues.GiveWay(func() { r.write(ctx, event) })
		batch[i] = nil
		r.backlog.Add(-1)
	}
	return nil
}

// write drops an event that is refused, as one in a terminating namespace is: events are best effort.
func (r *Recorder) write(ctx context.Context, event *corev1.Event) {
	result, err := r.correlator().EventCorrelate(event)
	if err != nil || result.Skip {
		return
	}
	event = result.Event
	var written *corev1.Event
	if event.Count > 1 {
		written, err = r.events.Patch(ctx, "", event.Namespace, event.Name, types.StrategicMergePatchType, result.Patch)
	}
	if event.Count <= 1 || apierrors.IsNotFound(err) {
		event.ResourceVersion = ""
		written, err = r.events.Create(ctx, event)
	}
	if err == nil {
		r.correlator().UpdateState(written)
	}
}
