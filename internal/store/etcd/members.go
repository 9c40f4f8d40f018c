package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

// limits bound a call that may be repeated.
type limits struct{ attempt, total time.Duration }

var (
	// brief is for the small calls that requests and leases wait for. It outlasts an election within etcd.
	brief = limits{attempt: 1500 * time.Millisecond, total: 5 * time.Second}
	// ample is for a start, and for calls that move much data.
	ample = limits{attempt: 10 * time.Second, total: 15 * time.Second}
)

const retryPause = 50 * time.Millisecond

// member is the connection to one member of etcd.
type member struct {
	url  string
	conn *grpc.ClientConn
	kv   clientv3.KV
}

// members sends everything to one member, until that fails. etcd's own client takes turns among all, so one that has
// gone silent would hold up a share of the calls, and perhaps the watch, until its connection is given up.
type members struct {
	all []*member

	mu      sync.Mutex
	current int
	stay    context.Context // ends when the current member is left
	leave   context.CancelFunc
}

func dial(endpoints []endpoint) (*members, error) {
	m := &members{current: rand.IntN(len(endpoints))}
	m.stay, m.leave = context.WithCancel(context.Background())
	for _, e := range endpoints {
		security := insecure.NewCredentials()
		if e.tls != nil {
			security = credentials.NewTLS(e.tls)
		}
		conn, err := grpc.NewClient("passthrough:///"+e.address,
			grpc.WithTransportCredentials(security), grpc.WithNoProxy(), grpc.WithIdleTimeout(0),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff: backoff.Config{BaseDelay: retryPause, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: 5 * time.Second,
			}),
		)
		if err != nil {
			return nil, errors.Join(err, m.close())
		}
		m.all = append(m.all, &member{url: e.url, conn: conn, kv: clientv3.NewKVFromKVClient(pb.NewKVClient(conn), nil)})
	}
	return m, nil
}

func (m *members) close() error {
	var errs []error
	for _, one := range m.all {
		errs = append(errs, one.conn.Close())
	}
	return errors.Join(errs...)
}

// pick returns the member to use, and a context that ends when it is left.
func (m *members) pick() (*member, context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.all[m.current], m.stay
}

// moveOn leaves the member that was picked with stay, unless someone else has done so.
func (m *members) moveOn(stay context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if stay.Err() == nil && len(m.all) > 1 {
		m.leave()
		m.current = (m.current + 1) % len(m.all)
		m.stay, m.leave = context.WithCancel(context.Background())
	}
}

// once makes a call that must not be repeated.
func (m *members) once(ctx context.Context, limit time.Duration, call func(context.Context, *member) error) error {
	to, stay := m.pick()
	attempt, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), limit)
	defer cancel()
	err := call(attempt, to)
	if err == nil {
		return nil
	}
	if ctx.Err() == nil && passing(err) {
		m.moveOn(stay)
	}
	return fmt.Errorf("%s: %w", to.url, err)
}

// persist tries a call on one member after another.
func (m *members) persist(ctx context.Context, within limits, call func(context.Context, *member) error) error {
	deadline := time.Now().Add(within.total)
	for {
		limit := time.Until(deadline)
		if len(m.all) > 1 {
			limit = min(limit, within.attempt)
		}
		err := m.once(ctx, limit, call)
		if err == nil || !passing(err) || time.Until(deadline) < 4*retryPause || !pause(ctx, retryPause) {
			return err
		}
	}
}

// txn runs a transaction that may safely be repeated.
func (m *members) txn(ctx context.Context, within limits, expected []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (response *clientv3.TxnResponse, err error) {
	err = m.persist(ctx, within, func(ctx context.Context, to *member) (err error) {
		response, err = to.kv.Txn(ctx).If(expected...).Then(then...).Else(otherwise...).Commit()
		return err
	})
	return response, err
}

// get reads a key or a range, consistently.
func (m *members) get(ctx context.Context, within limits, key string, options ...clientv3.OpOption) (response *clientv3.GetResponse, err error) {
	err = m.persist(ctx, within, func(ctx context.Context, from *member) (err error) {
		response, err = from.kv.Get(ctx, key, options...)
		return err
	})
	return response, err
}

// passing reports whether another member, or a later try, may do better.
func passing(err error) bool {
	code := status.Code(err)
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = etcdErr.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled || code == codes.Unknown
}

// pause reports whether ctx lasted.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
