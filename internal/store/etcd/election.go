package etcd

import (
	"context"
	"errors"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseLife is how long a silent server stays on the roll, and so how long the cluster may lack a leader.
	leaseLife     = 3 * time.Second
	renewInterval = leaseLife / 4
	// renewLimit leaves time to try a second member before the lease ends.
	renewLimit = time.Second
)

// Roll is the live servers, as one of them sees it.
type Roll struct {
	// Servers are their addresses. The first leads. It is empty while this server is not on the roll.
	Servers []string
	// Term is not zero while this server leads. Writes that name it fail once it is over.
	Term int64
}

// attendance is one stay on the roll.
type attendance struct {
	lease int64
	over  func() error
	leave context.CancelFunc
}

// Resign implements store.SharedBackend. The server then joins the roll again, at its end.
func (c *Client) Resign(term int64) {
	if a := c.attendance.Load(); a != nil && a.lease == term {
		a.leave()
	}
}

// resigned covers the time until etcd has heard of it.
func (c *Client) resigned(term int64) bool {
	a := c.attendance.Load()
	return a != nil && a.lease == term && a.over() != nil
}

// Attend keeps this server on the roll until ctx ends, and then takes it off. It reports each change, one at a time.
// The report must not wait.
func (c *Client) Attend(ctx context.Context, address string, report func(Roll)) {
	for {
		if lease, err := c.grant(ctx); err == nil {
			c.attendOn(ctx, lease, address, report)
			report(Roll{})
			c.revoke(context.WithoutCancel(ctx), lease)
		}
		if !pause(ctx, 4*retryPause) {
			return
		}
	}
}

func (c *Client) grant(ctx context.Context) (lease int64, err error) {
	err = c.members.persist(ctx, brief, func(ctx context.Context, to *member) error {
		granted, err := pb.NewLeaseClient(to.conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64(leaseLife.Seconds())})
		lease = granted.GetID()
		return err
	})
	return lease, err
}

// revoke hands over at once. If it fails, the lease runs out by itself.
func (c *Client) revoke(ctx context.Context, lease int64) {
	_ = c.members.persist(ctx, limits{attempt: renewLimit, total: leaseLife}, func(ctx context.Context, to *member) error {
		_, err := pb.NewLeaseClient(to.conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease})
		return err
	})
}

// attendOn returns when the lease is lost, or cannot be renewed.
func (c *Client) attendOn(ctx context.Context, lease int64, address string, report func(Roll)) {
	var renewer sync.WaitGroup
	defer renewer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.attendance.Store(&attendance{lease: lease, over: ctx.Err, leave: cancel})
	renewer.Go(func() {
		defer cancel()
		for pause(ctx, renewInterval) && c.renew(ctx, lease) {
		}
	})
	key := c.layout.server(lease)
	if _, err := c.members.txn(ctx, brief, nil, []clientv3.Op{clientv3.OpPut(key, address, clientv3.WithLease(clientv3.LeaseID(lease)))}); err != nil {
		return
	}
	errChanged := errors.New("the roll has changed")
	for {
		found, err := c.members.get(ctx, brief, c.layout.servers(), clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
		if err != nil {
			return
		}
		roll, present := rollOf(found.Kvs, lease)
		if !present {
			return
		}
		report(roll)
		err = c.members.watch(ctx, c.layout.servers(), found.Header.Revision, func(*mvccpb.Event) error { return errChanged })
		if !errors.Is(err, errChanged) && !pause(ctx, retryPause) {
			return
		}
	}
}

func rollOf(servers []*mvccpb.KeyValue, lease int64) (roll Roll, present bool) {
	for i, server := range servers {
		roll.Servers = append(roll.Servers, string(server.Value))
		if present = present || server.Lease == lease; i == 0 && present {
			roll.Term = lease
		}
	}
	return roll, present
}

// renew reports whether the lease lasts. It tries for longer than that, because an etcd that elects a new leader of its
// own extends all leases.
func (c *Client) renew(ctx context.Context, lease int64) (lasts bool) {
	err := c.members.persist(ctx, limits{attempt: renewLimit, total: brief.total}, func(ctx context.Context, to *member) error {
		stream, err := pb.NewLeaseClient(to.conn).LeaseKeepAlive(ctx)
		if err != nil {
			return err
		}
		_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: lease}) // Recv gives the cause of a failure
		renewed, err := stream.Recv()
		lasts = renewed.GetTTL() > 0
		return err
	})
	return err == nil && lasts
}
