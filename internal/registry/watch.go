package registry

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Event is one change as a watch reports it. Its object is shared.
type Event struct {
	Type   watch.EventType
	Object object.Object
}

// Watcher follows the objects that a query selects. It needs no closing.
type Watcher struct {
	selection *selection
	changes   *store.Watcher
	initial   []Event
}

// Watch starts after the query's resourceVersion, or with the current objects if the query asks for them.
func (r *Registry) Watch(t Target, query Query) (*Watcher, error) {
	selection, err := newSelection(t, &query)
	if err != nil {
		return nil, err
	}
	revision, err := parseRevision(query.ResourceVersion)
	if err != nil {
		return nil, err
	}
	w := &Watcher{selection: selection}
	if !ptr.Deref(query.SendInitialEvents, revision == 0) {
		if revision == 0 {
			revision = r.store.Revision()
		}
		w.changes = r.store.Watch(t.Kind.StoredAs(), revision)
		return w, nil
	}
	if err := r.checkReached(revision); err != nil {
		return nil, err
	}
	snapshot, err := r.store.Snapshot(t.Kind.StoredAs(), 0)
	if err != nil {
		return nil, err
	}
	var list List
	if err := list.fill(snapshot, selection, continuation{}, 0); err != nil {
		return nil, err
	}
	if list.Items, err = served(t.Kind, list.Items); err != nil {
		return nil, err
	}
	for _, obj := range list.Items {
		w.initial = append(w.initial, Event{Type: watch.Added, Object: obj})
	}
	w.changes = r.store.Watch(t.Kind.StoredAs(), snapshot.Revision)
	if query.SendInitialEvents != nil && query.AllowWatchBookmarks {
		end := w.Bookmark()
		end.Object.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		w.initial = append(w.initial, end)
	}
	return w, nil
}

// Bookmark marks the version up to which Poll has returned everything. It is valid after the first Poll.
func (w *Watcher) Bookmark() Event {
	kind := w.selection.Kind
	return Event{Type: watch.Bookmark, Object: store.At(object.WithKind(kind.New(), kind.GroupVersionKind()), w.changes.Revision())}
}

// Poll returns the next events. If there are none, it returns a channel that closes when there may be.
// An error ends the watch.
func (w *Watcher) Poll() ([]Event, <-chan struct{}, error) {
	events := w.initial
	w.initial = nil
	for len(events) == 0 {
		changes, more, err := w.changes.Poll()
		if err != nil {
			return nil, nil, apierrors.NewResourceExpired(err.Error())
		}
		if more != nil {
			return nil, more, nil
		}
		events = slices.Grow(events, len(changes))
		for _, change := range changes {
			event, err := w.translate(change)
			if err != nil {
				return nil, nil, err
			}
			if event.Type != "" {
				events = append(events, event)
			}
		}
	}
	return events, nil, nil
}

// translate reports an object that enters or leaves the selection as added or deleted.
func (w *Watcher) translate(change store.Event) (event Event, err error) {
	selected := func(entry *store.Entry) (matches bool) {
		if entry != nil && err == nil {
			matches, err = w.selection.matches(entry.Object)
		}
		return matches
	}
	switch was, is := selected(change.Old), selected(change.Current); {
	case err != nil || !was && !is:
		return event, err
	case was && is:
		event = Event{Type: watch.Modified, Object: change.Current.Object}
	case is:
		event = Event{Type: watch.Added, Object: change.Current.Object}
	default:
		event = Event{Type: watch.Deleted, Object: store.At(change.Old.Object, change.Revision)}
	}
	event.Object, err = w.selection.Kind.FromStored(event.Object)
	return event, err
}
