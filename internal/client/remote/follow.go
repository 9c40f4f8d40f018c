package remote

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// The pause before a mirror lists again starts short, and doubles while its watches keep ending early.
const (
	shortestPause = 50 * time.Millisecond
	longestPause  = 3 * time.Second
)

// running returns the resource's mirror, or nil if nothing has asked for one.
func (c *connection) running(r client.Resource) *mirror {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.mirrors[r]
}

// mirror returns the resource's mirror once it has been filled, or the error that kept it from that.
func (c *connection) mirror(ctx context.Context, r client.Resource) (*mirror, error) {
	e, err := c.endpoint(r)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	m := c.mirrors[r]
	if m == nil {
		m = newMirror()
		c.mirrors[r] = m
		go c.follow(e, m)
	}
	c.mu.Unlock()
	select {
	case <-m.filled:
		return m, nil
	case <-m.ended:
		return nil, m.cause
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// plainListWatch declines streaming lists, with which the reflector would retry forever where a caller should hear
// that the server is down.
type plainListWatch struct{ *cache.ListWatch }

func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// follow keeps a mirror current. It gives up if the first list fails, or if the resource goes away and nobody is
// subscribed; the next read then starts anew.
func (c *connection) follow(e *endpoint, m *mirror) {
	retire := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.mirrors, e.resource)
	}
	feed(c.ctx, e, m, func(err error) bool {
		stopped := c.ctx.Err() != nil
		return (stopped || !isClosed(m.filled) || apierrors.IsNotFound(err)) && m.end(cmp.Or(c.ctx.Err(), err), !stopped, retire)
	})
}

// feed lists and watches into a mirror, again and again until done is content with why the last round ended.
func feed(ctx context.Context, e *endpoint, m *mirror, done func(error) bool) {
	quiet := klog.Logger{}
	ctx = klog.NewContext(ctx, quiet)
	source := plainListWatch{&cache.ListWatch{ListWithContextFunc: e.list, WatchFuncWithContext: e.watch}}
	reflector := cache.NewReflectorWithOptions(source, nil, m, cache.ReflectorOptions{
		Name: e.resource.Resource, Logger: &quiet, Backoff: &wait.Backoff{Duration: shortestPause, Factor: 2, Steps: 10, Cap: longestPause},
	})
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			err = status
		}
		if done(err) {
			return
		}
		if time.Since(began) > longestPause {
			pause = shortestPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
