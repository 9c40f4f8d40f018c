package apiserver

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/websocket"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

const (
	// A watch with no timeout of its own ends after one to two times this, so that clients spread out.
	shortestWatch    = 30 * time.Minute
	longestWatch     = 365 * 24 * time.Hour
	bookmarkInterval = time.Minute
	// closingTime is how long a watch that has ended waits for a stalled client to take the rest.
	closingTime = 5 * time.Second
)

// eventSink is a watch's connection. Events may be held back until flush.
type eventSink struct {
	send  func(event []byte) error
	flush func() error
}

func (c *call) watch() error {
	query, err := c.query()
	if err != nil {
		return err
	}
	watcher, err := c.Registry.Watch(c.target, query)
	if err != nil {
		return err
	}
	timeout := shortestWatch + rand.N(shortestWatch)
	if seconds := ptr.Deref(query.TimeoutSeconds, 0); seconds > 0 {
		timeout = time.Duration(min(seconds, int64(longestWatch/time.Second))) * time.Second
	}
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(c.r.Context(), deadline)
	defer cancel()
	follow := func(sink eventSink) { c.follow(ctx, watcher, query.AllowWatchBookmarks, sink) }

	if strings.EqualFold(c.r.Header.Get("Upgrade"), "websocket") {
		websocket.Server{Handler: func(socket *websocket.Conn) {
			_ = socket.SetWriteDeadline(deadline.Add(closingTime)) // fails only on a closed socket
			go func() {
				_, _ = io.Copy(io.Discard, socket) // returns when the client closes
				cancel()
			}()
			follow(c.socketSink(socket))
		}}.ServeHTTP(c.w, c.r)
		return nil
	}
	control := http.NewResponseController(c.w)
	_ = control.SetWriteDeadline(deadline.Add(closingTime)) // without it the watch still works
	follow(c.responseSink(control))
	return nil
}

func (c *call) socketSink(socket *websocket.Conn) eventSink {
	if c.format.mediaType == mediaProtobuf {
		socket.PayloadType = websocket.BinaryFrame
	}
	return eventSink{flush: func() error { return nil }, send: func(event []byte) error {
		_, err := socket.Write(event)
		return err
	}}
}

func (c *call) responseSink(control *http.ResponseController) eventSink {
	framed := c.format.mediaType == mediaProtobuf
	c.w.Header().Set("Content-Type", c.format.mediaType)
	if framed {
		c.w.Header().Set("Content-Type", mediaProtobuf+";stream=watch")
	}
	c.w.WriteHeader(http.StatusOK)
	return eventSink{flush: control.Flush, send: func(event []byte) error {
		if framed {
			if _, err := c.w.Write(binary.BigEndian.AppendUint32(nil, uint32(len(event)))); err != nil {
				return err
			}
		}
		_, err := c.w.Write(event)
		return err
	}}
}

// follow sends events until ctx ends, the client goes, or the watch fails. It flushes only when it has caught up.
func (c *call) follow(ctx context.Context, watcher *registry.Watcher, bookmarks bool, sink eventSink) {
	defer sink.flush() //nolint:errcheck // the watch is over either way
	var removed <-chan struct{}
	if custom := c.target.Kind.Custom; custom != nil {
		removed = custom.Removed
	}
	var ticks <-chan time.Time
	if bookmarks {
		ticker := time.NewTicker(bookmarkInterval)
		defer ticker.Stop()
		ticks = ticker.C
	}
	first, sent, bookmarkDue, ending := true, false, false, false
	for {
		events, more, err := watcher.Poll()
		if err != nil {
			c.sendFailure(sink, err)
			return
		}
		if more != nil && bookmarkDue {
			events, bookmarkDue = []registry.Event{watcher.Bookmark()}, false
		}
		for _, event := range events {
			data, err := c.encodeEvent(event, first)
			if err != nil {
				c.sendFailure(sink, err)
				return
			}
			if first, sent = false, true; sink.send(data) != nil {
				return
			}
		}
		if more == nil && ctx.Err() == nil {
			continue
		}
		if ending || more == nil || sink.flush() != nil {
			return
		}
		if sent {
			sent = false
			time.Sleep(c.flushes.flushed(time.Now()))
		}
		select {
		case <-more:
		case <-ticks:
			bookmarkDue = true
		case <-removed:
			ending = true
		case <-ctx.Done():
			ending, bookmarkDue = true, bookmarks // lets the client resume from now
		}
	}
}

func (c *call) sendFailure(sink eventSink, cause error) {
	status, err := c.format.encode(respond.Status(cause), statusKind)
	if err == nil {
		if event, err := c.wrapEvent(watch.Error, status); err == nil {
			_ = sink.send(event) // the watch is over either way
		}
	}
}

func (c *call) encodeEvent(event registry.Event, first bool) ([]byte, error) {
	encode := func() ([]byte, error) {
		data, err := c.present(event.Object, first)
		if err != nil {
			return nil, err
		}
		return c.wrapEvent(event.Type, data)
	}
	if event.Type == watch.Bookmark && event.Object.GetAnnotations()[metav1.InitialEventsAnnotationKey] != "" {
		if err := c.addListBlueprint(event.Object); err != nil {
			return nil, err
		}
	}
	if event.Type == watch.Bookmark || c.format.as.Kind == asTable {
		return encode()
	}
	return c.watchEvents.get(eventKey{c.target.Kind, c.format, event.Type, event.Object.GetResourceVersion()}, encode)
}

// addListBlueprint puts an empty list on the bookmark that closes a streamed list. client-go 1.32 fills it in.
func (c *call) addListBlueprint(bookmark object.Object) error {
	kind := c.target.Kind.GroupVersion.WithKind(c.target.Kind.ListName)
	if c.format.as.Kind == asMetadata {
		kind = c.format.as.GroupVersion().WithKind(asMetadataList)
	}
	empty, err := c.format.encode(&metav1.List{}, kind)
	annotations := bookmark.GetAnnotations()
	annotations["kubernetes.io/initial-events-list-blueprint"] = base64.StdEncoding.EncodeToString(empty)
	bookmark.SetAnnotations(annotations)
	return err
}

func (c *call) wrapEvent(eventType watch.EventType, encoded []byte) ([]byte, error) {
	if c.format.mediaType == mediaProtobuf {
		return (&metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: encoded}}).Marshal()
	}
	return slices.Concat([]byte(`{"type":"`+eventType+`","object":`), encoded[:len(encoded)-1], []byte("}\n")), nil
}
