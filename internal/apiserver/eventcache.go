package apiserver

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Together these bound the cache at 16 MB.
const (
	cachedEvents        = 512
	maxCachedEventBytes = 32 << 10
)

var eventSeed = maphash.MakeSeed()

// eventKey is enough to identify an event's bytes, because a version belongs to one change of one object.
type eventKey struct {
	kind      *kinds.Kind
	format    format
	eventType watch.EventType
	version   string
}

type cachedEvent struct {
	key    eventKey
	encode func() ([]byte, error)
}

// eventCache lets all watchers of a change share one encoding of it.
type eventCache [cachedEvents]atomic.Pointer[cachedEvent]

func (c *eventCache) get(key eventKey, encode func() ([]byte, error)) ([]byte, error) {
	slot := &c[maphash.Comparable(eventSeed, key)%cachedEvents]
	cached := slot.Load()
	if cached == nil || cached.key != key {
		cached = &cachedEvent{key: key, encode: sync.OnceValues(encode)}
		slot.Store(cached)
	}
	data, err := cached.encode()
	if len(data) > maxCachedEventBytes {
		slot.CompareAndSwap(cached, nil)
	}
	return data, err
}
