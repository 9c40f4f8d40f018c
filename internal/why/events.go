package why

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// subjectOf is the UID in an object's events. Those of a mirror pod have its static pod's.
func subjectOf(obj metav1.Object) types.UID {
	return cmp.Or(types.UID(obj.GetAnnotations()[corev1.MirrorPodAnnotationKey]), obj.GetUID())
}

// eventsOf returns an object's events, the latest last.
func (in *inquiry) eventsOf(namespace string, uid types.UID) []*corev1.Event {
	namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	if in.happened[namespace] == nil {
		in.happened[namespace] = map[types.UID][]*corev1.Event{}
		for _, event := range in.eventsIn(namespace) {
			subject := event.InvolvedObject.UID
			in.happened[namespace][subject] = append(in.happened[namespace][subject], event)
		}
	}
	return in.happened[namespace][uid]
}

func (in *inquiry) eventsIn(namespace string) (all []*corev1.Event) {
	for _, obj := range in.list(events, namespace) {
		all = append(all, as[corev1.Event](obj))
	}
	slices.SortStableFunc(all, func(a, b *corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
	return all
}

func lastSeen(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time)
}

// latest returns the object's latest event that matches, or nil.
func (f finding) latest(matches func(*corev1.Event) bool) *corev1.Event {
	for _, event := range slices.Backward(f.eventsOf(f.Namespace, f.subject)) {
		if matches(event) {
			return event
		}
	}
	return nil
}

func isWarning(event *corev1.Event) bool { return event.Type == corev1.EventTypeWarning }

func hasReason(reasons ...string) func(*corev1.Event) bool {
	return func(event *corev1.Event) bool { return slices.Contains(reasons, event.Reason) }
}

// blameLatestWarning is for when nothing better is known. It reports whether there was one.
func (f finding) blameLatestWarning(fix string) bool {
	event := f.latest(isWarning)
	if event != nil {
		f.because(Cause{Reason: event.Reason, Message: "Its latest warning is " + event.Reason + ".", Details: []string{event.Message}, Fix: fix})
	}
	return event != nil
}
