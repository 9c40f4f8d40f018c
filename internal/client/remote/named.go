package remote

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// claimPeriod is how often a claim is read, since a node has no right to watch one.
const claimPeriod = 5 * time.Second

type objectKey struct {
	resource        client.Resource
	namespace, name string
}

// namedObjects follows single objects, each for as long as someone holds it.
type namedObjects struct {
	connection *connection

	mu          sync.Mutex
	followed    map[objectKey]*followedObject
	subscribers map[client.Resource][]subscriber
}

type followedObject struct {
	mirror  *mirror
	holders int
	stop    context.CancelFunc
}

func newNamedObjects(c *connection) *namedObjects {
	return &namedObjects{connection: c, followed: map[objectKey]*followedObject{}, subscribers: map[client.Resource][]subscriber{}}
}

func (n *namedObjects) hold(keys ...objectKey) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, key := range keys {
		if n.followed[key] == nil {
			ctx, stop := context.WithCancel(n.connection.ctx)
			m := newMirror()
			m.subscribe(ctx, func(old, current client.Object) { n.announce(key.resource, old, current) })
			n.followed[key] = &followedObject{mirror: m, stop: stop}
			go n.follow(ctx, key, m)
		}
		n.followed[key].holders++
	}
}

func (n *namedObjects) release(keys ...objectKey) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, key := range keys {
		f := n.followed[key]
		if f.holders--; f.holders == 0 {
			f.stop()
			delete(n.followed, key)
		}
	}
}

// filledMirror is nil unless it is known whether the object exists.
func (n *namedObjects) filledMirror(key objectKey) *mirror {
	n.mu.Lock()
	defer n.mu.Unlock()
	if f := n.followed[key]; f != nil && isClosed(f.mirror.filled) {
		return f.mirror
	}
	return nil
}

func (n *namedObjects) subscribe(ctx context.Context, r client.Resource, handler client.Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.subscribers[r] = append(n.subscribers[r], subscriber{ctx, handler})
}

func (n *namedObjects) announce(r client.Resource, old, current client.Object) {
	n.mu.Lock()
	subscribers := slices.Clone(n.subscribers[r])
	n.mu.Unlock()
	for _, s := range subscribers {
		if s.ctx.Err() == nil {
			s.handler(old, current)
		}
	}
}

func (n *namedObjects) follow(ctx context.Context, key objectKey, m *mirror) {
	if key.resource == client.PersistentVolumeClaims.Resource {
		wait.UntilWithContext(ctx, func(ctx context.Context) { n.poll(ctx, key, m) }, claimPeriod)
		return
	}
	e, err := n.connection.endpoint(key.resource)
	if err != nil {
		return // Each read then asks the server, and meets the same error.
	}
	one := *e
	one.namespace, one.selector = key.namespace, fields.OneTermEqualSelector("metadata.name", key.name).String()
	feed(ctx, &one, m, func(error) bool { return ctx.Err() != nil })
}

func (n *namedObjects) poll(ctx context.Context, key objectKey, m *mirror) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if obj, err := n.connection.GetLatest(ctx, key.resource, key.namespace, key.name); err == nil {
		_ = m.Replace([]any{obj}, obj.GetResourceVersion()) // It cannot fail.
	} else if apierrors.IsNotFound(err) {
		_ = m.Replace(nil, "")
	}
}
