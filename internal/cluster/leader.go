package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/local"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
)

// enrolLimit is how long a start waits to get onto the roll of servers.
const enrolLimit = 30 * time.Second

// duty starts work that only one server may do at a time. The work runs on the queues, until ctx ends.
type duty func(ctx context.Context, api client.Interface, queues *queue.Group) error

// office is a server's part in leading a cluster on etcd.
type office struct {
	duties []duty

	mu   sync.Mutex
	roll etcd.Roll
	term *term // nil unless this server leads
}

// term is one stretch of leading. Its context, client and queues end with it.
type term struct {
	ctx    context.Context
	end    context.CancelFunc
	client client.Interface
	queues *queue.Group

	// Only serveTerm uses these.
	begun     bool
	published []string
	unpublish context.CancelFunc
}

// whenLeading starts a duty whenever this server comes to lead. A server that is alone leads from the start.
func (c *Cluster) whenLeading(ctx context.Context, start duty) error {
	if c.etcd == nil {
		return start(ctx, c.client, c.queues)
	}
	c.office.duties = append(c.office.duties, start)
	return nil
}

func (o *office) current() (*term, etcd.Roll) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.term, o.roll
}

// standForElection follows every call of whenLeading. If this server leads at once, its duties have begun on return.
func (c *Cluster) standForElection(ctx context.Context) error {
	if c.etcd == nil {
		return publishServers(ctx, c.client, c.queues, []string{c.ownAddress()})
	}
	settled := make(chan error, 1)
	changes := queue.New(c.queues.RealTime(), "leadership", 1, func(context.Context, struct{}) error {
		err := c.serveTerm()
		select {
		case settled <- err:
		default:
		}
		return err
	})
	c.runUntilClose(func() {
		c.etcd.Attend(ctx, c.ownAddress(), func(roll etcd.Roll) {
			c.noteRoll(ctx, roll)
			changes.Add(struct{}{})
		})
	})
	select {
	case err := <-settled:
		if _, roll := c.office.current(); c.config.SimNodes > 0 && len(roll.Servers) > 1 {
			c.note("give --sim-nodes to one server only: all would run the same nodes")
		}
		return err
	case <-time.After(enrolLimit):
		return errors.New("etcd takes no write: check that most of its members run, and that `etcdctl alarm list` is empty")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// noteRoll ends a term at once, and leaves the beginning of one to serveTerm.
func (c *Cluster) noteRoll(ctx context.Context, roll etcd.Roll) {
	o := &c.office
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.roll.Term
	if o.roll = roll; roll.Term == before {
		return
	}
	if o.term != nil {
		o.term.end()
		o.term = nil
		c.log.Info("this server no longer leads")
	}
	if roll.Term != 0 {
		t := &term{client: local.InTerm(c.client, roll.Term), unpublish: func() {}}
		t.ctx, t.end = context.WithCancel(registry.WithTerm(ctx, roll.Term))
		t.queues, o.term = c.queues.Until(t.ctx), t
		c.log.Info("this server leads, and runs the controllers and the scheduler")
	}
}

func (c *Cluster) serveTerm() error {
	t, roll := c.office.current()
	if t == nil {
		return nil
	}
	if !t.begun {
		if err := c.beginDuties(t); err != nil {
			return err
		}
		t.begun = true
	}
	if slices.Equal(t.published, roll.Servers) {
		return nil
	}
	t.unpublish()
	var ctx context.Context
	ctx, t.unpublish = context.WithCancel(t.ctx)
	err := publishServers(ctx, t.client, t.queues.Until(ctx), roll.Servers)
	if t.published = nil; err == nil {
		t.published = roll.Servers
	}
	return err
}

// beginDuties first learns of all that the leader before has written. It leaves nothing running if it fails.
func (c *Cluster) beginDuties(t *term) error {
	ctx, abandon := context.WithCancel(t.ctx)
	queues := t.queues.Until(ctx)
	err := c.store.CatchUp(ctx)
	for _, start := range c.office.duties {
		if err == nil {
			err = start(ctx, t.client, queues)
		}
	}
	if err == nil || t.ctx.Err() != nil {
		context.AfterFunc(t.ctx, abandon)
		return nil
	}
	abandon()
	c.log.Warn("cannot begin to lead, and will try again", "error", err)
	return fmt.Errorf("cannot begin to lead: %w", err)
}
