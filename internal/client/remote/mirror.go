package remote

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

type objectSet = map[types.NamespacedName]client.Object

var byNamespace = &client.Index{Keys: func(obj client.Object) []string { return []string{obj.GetNamespace()} }}

// mirror holds one resource's objects. A reflector feeds it, and it tells its subscribers of each change before it
// counts that change as seen, so a write that has returned has also been announced.
type mirror struct {
	filled chan struct{} // closed after the first list
	ended  chan struct{} // closed when it is no longer fed
	cause  error         // why it ended

	feeding     sync.Mutex // held while subscribers are called, which may take mu to read
	subscribers []subscriber

	mu      sync.RWMutex
	objects objectSet
	indexes map[*client.Index]map[string]objectSet
	version uint64
	moved   chan struct{} // closed and replaced when version moves
}

type subscriber struct {
	ctx     context.Context
	handler client.Handler
}

func newMirror() *mirror {
	return &mirror{
		filled: make(chan struct{}), ended: make(chan struct{}), moved: make(chan struct{}),
		objects: objectSet{}, indexes: map[*client.Index]map[string]objectSet{},
	}
}

func nameOf(obj client.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (m *mirror) get(key types.NamespacedName) client.Object {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.objects[key]
}

func (m *mirror) list(namespace string) (objects []client.Object) {
	if namespace != "" {
		objects = m.lookup(byNamespace, namespace)
	} else {
		m.mu.RLock()
		objects = slices.Collect(maps.Values(m.objects))
		m.mu.RUnlock()
	}
	slices.SortFunc(objects, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

func (m *mirror) lookup(index *client.Index, key string) []client.Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.indexes[index] == nil {
		m.indexes[index] = map[string]objectSet{}
		for _, obj := range m.objects {
			m.reindex(index, nil, obj)
		}
	}
	return slices.Collect(maps.Values(m.indexes[index][key]))
}

func (m *mirror) reindex(index *client.Index, old, current client.Object) {
	entries := m.indexes[index]
	if old != nil {
		for _, key := range index.Keys(old) {
			if delete(entries[key], nameOf(old)); len(entries[key]) == 0 {
				delete(entries, key)
			}
		}
	}
	if current != nil {
		for _, key := range index.Keys(current) {
			if entries[key] == nil {
				entries[key] = objectSet{}
			}
			entries[key][nameOf(current)] = current
		}
	}
}

// subscribe returns false if the mirror has ended.
func (m *mirror) subscribe(ctx context.Context, handler client.Handler) bool {
	m.feeding.Lock()
	defer m.feeding.Unlock()
	if isClosed(m.ended) {
		return false
	}
	m.subscribers = append(m.listeners(), subscriber{ctx, handler})
	for _, obj := range m.list("") {
		handler(nil, obj)
	}
	return true
}

// listeners drops the subscribers that have left. The caller holds feeding.
func (m *mirror) listeners() []subscriber {
	m.subscribers = slices.DeleteFunc(m.subscribers, func(s subscriber) bool { return s.ctx.Err() != nil })
	return m.subscribers
}

// end marks the mirror as no longer fed, unless it is only to end when unused and has subscribers. Forget runs first,
// so that nobody who finds it ended can be handed it again.
func (m *mirror) end(cause error, onlyIfUnused bool, forget func()) bool {
	m.feeding.Lock()
	defer m.feeding.Unlock()
	if onlyIfUnused && len(m.listeners()) > 0 {
		return false
	}
	forget()
	m.cause = cause
	close(m.ended)
	return true
}

// set stores an object, or removes it for nil. The caller holds feeding.
func (m *mirror) set(key types.NamespacedName, current client.Object) {
	old := m.get(key)
	switch {
	case old == nil && current == nil, old != nil && current != nil && old.GetResourceVersion() == current.GetResourceVersion():
		return
	case old != nil && current != nil && old.GetUID() != current.GetUID(): // replaced while no watch was open
		m.set(key, nil)
		old = nil
	}
	m.mu.Lock()
	if current == nil {
		delete(m.objects, key)
	} else {
		object.ClearKind(current)
		m.objects[key] = current
	}
	for index := range m.indexes {
		m.reindex(index, old, current)
	}
	m.mu.Unlock()
	for _, s := range m.listeners() {
		s.handler(old, current)
	}
}

func parseVersion(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64) // an opaque one reads as 0, which is never waited for
	return version
}

func (m *mirror) advance(resourceVersion string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.version = parseVersion(resourceVersion)
	close(m.moved)
	m.moved = make(chan struct{})
}

// await returns once a condition holds that is read under the lock, or when there is no more hope of that.
func (m *mirror) await(ctx context.Context, holds func() bool) {
	for {
		m.mu.RLock()
		done, moved := holds(), m.moved
		m.mu.RUnlock()
		if done {
			return
		}
		select {
		case <-moved:
		case <-m.ended:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (m *mirror) awaitVersion(ctx context.Context, resourceVersion string) {
	version := parseVersion(resourceVersion)
	m.await(ctx, func() bool { return m.version >= version })
}

// The methods below make a mirror a cache.ReflectorStore.

func (m *mirror) Add(item any) error    { return m.feed(item.(client.Object), item.(client.Object)) }
func (m *mirror) Update(item any) error { return m.Add(item) }
func (m *mirror) Delete(item any) error { return m.feed(item.(client.Object), nil) }
func (m *mirror) Resync() error         { return nil }

func (m *mirror) feed(event, current client.Object) error {
	m.feeding.Lock()
	defer m.feeding.Unlock()
	m.set(nameOf(event), current)
	m.advance(event.GetResourceVersion())
	return nil
}

func (m *mirror) Replace(items []any, resourceVersion string) error {
	m.feeding.Lock()
	defer m.feeding.Unlock()
	listed := map[types.NamespacedName]bool{}
	for _, item := range items {
		obj := item.(client.Object)
		listed[nameOf(obj)] = true
		m.set(nameOf(obj), obj)
	}
	for _, obj := range m.list("") {
		if !listed[nameOf(obj)] {
			m.set(nameOf(obj), nil)
		}
	}
	if !isClosed(m.filled) {
		close(m.filled)
	}
	m.advance(resourceVersion)
	return nil
}
