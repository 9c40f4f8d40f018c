// Package etcd is the store's shared backend, and what else the servers of one cluster agree on through etcd: their
// keys, and who leads.
package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"
)

// oldestVersion is the first etcd whose watches lose no deletion to a compaction.
const oldestVersion = "3.5.16"

// Client is a connection to the part of etcd that holds one cluster.
type Client struct {
	members *members
	layout  layout

	attendance atomic.Pointer[attendance] // the latest, if any
}

// Connect checks etcd's version and the format of the data. Under an empty prefix it starts a new cluster.
func Connect(ctx context.Context, config Config) (*Client, error) {
	endpoints, err := config.endpoints()
	if err != nil {
		return nil, err
	}
	c := &Client{layout: config.layout()}
	if c.members, err = dial(endpoints); err != nil {
		return nil, err
	}
	if err := c.begin(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.members.close() }

func (c *Client) begin(ctx context.Context) error {
	err := c.members.persist(ctx, limits{attempt: 2 * brief.attempt, total: ample.total}, func(ctx context.Context, to *member) error {
		_, err := pb.NewMaintenanceClient(to.conn).Status(ctx, &pb.StatusRequest{})
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot reach etcd: %w; check that most of its members run, and --etcd-servers, --etcd-cafile, --etcd-certfile and --etcd-keyfile", err)
	}
	if err := c.checkVersions(ctx); err != nil {
		return err
	}
	first, _ := json.Marshal(state{Format: formatVersion}) // strings and numbers cannot fail
	_, err = c.members.txn(ctx, ample, []clientv3.Cmp{absent(c.layout.state())}, []clientv3.Op{
		clientv3.OpPut(c.layout.state(), string(first)), clientv3.OpPut(c.layout.generation(0).head(), ""),
	})
	if err == nil {
		_, err = c.readState(ctx)
	}
	return err
}

// checkVersions passes over the members that are down.
func (c *Client) checkVersions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, brief.attempt)
	defer cancel()
	var checks errgroup.Group
	for _, one := range c.members.all {
		checks.Go(func() error {
			status, err := pb.NewMaintenanceClient(one.conn).Status(ctx, &pb.StatusRequest{})
			if err != nil {
				return nil
			}
			if found, err := version.ParseGeneric(status.Version); err != nil || found.LessThan(version.MustParseGeneric(oldestVersion)) {
				return fmt.Errorf("etcd at %s has version %s, and Pinnace needs %s or later: upgrade etcd", one.url, status.Version, oldestVersion)
			}
			return nil
		})
	}
	return checks.Wait()
}

func (c *Client) readState(ctx context.Context) (s state, err error) {
	response, err := c.members.get(ctx, ample, c.layout.state())
	if err != nil {
		return s, err
	}
	if len(response.Kvs) == 0 || json.Unmarshal(response.Kvs[0].Value, &s) != nil || s.Format == "" {
		return s, fmt.Errorf("the key %s in etcd is not Pinnace's: choose another --etcd-prefix", c.layout.state())
	}
	if s.Format != formatVersion {
		return s, fmt.Errorf("the data under %s in etcd has format version %q, and this program reads only %q: use the newer Pinnace that wrote it", c.layout, s.Format, formatVersion)
	}
	s.revision = response.Kvs[0].ModRevision
	return s, nil
}

// KeepCompacted drops the history that is older than an interval, once in each, until ctx ends. Every server does it,
// so that it does not depend on one lasting that long.
func (c *Client) KeepCompacted(ctx context.Context, interval time.Duration, failed func(error)) {
	for {
		mark, err := c.members.get(ctx, ample, c.layout.state())
		if !pause(ctx, interval) {
			return
		}
		if err == nil {
			err = c.compact(ctx, mark.Header.Revision)
		}
		if err != nil && ctx.Err() == nil {
			failed(err)
		}
	}
}

// compact drops the history before one of etcd's own revisions, for all its users.
func (c *Client) compact(ctx context.Context, revision int64) error {
	return c.members.persist(ctx, ample, func(ctx context.Context, to *member) error {
		if _, err := to.kv.Compact(ctx, revision); !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		return nil
	})
}

func absent(key string) clientv3.Cmp { return writtenAt(key, 0) }

func writtenAt(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

// revisionIn returns the revision of the key that a transaction's i-th operation read, or 0 if there is none.
func revisionIn(response *clientv3.TxnResponse, i int) int64 {
	if found := response.Responses[i].GetResponseRange().Kvs; len(found) > 0 {
		return found[0].ModRevision
	}
	return 0
}
