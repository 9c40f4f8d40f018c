package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/snapshotfile"
)

// restoreHeadroom is how many revisions, besides the restore's own, may pass while it is under way.
const restoreHeadroom = 1_000_000

// Restore replaces all objects with those of a snapshot. It writes them beside the present ones, and switches over in
// one step, after which servers that still run can write nothing. The name tells restores apart: if the latest had the
// same, this is its repetition after a crash, and does nothing.
func (c *Client) Restore(ctx context.Context, name string, snapshot *snapshotfile.Snapshot) error {
	old, err := c.readState(ctx)
	if err != nil || old.Restored == name {
		return err
	}
	begun, err := c.members.txn(ctx, ample, nil, []clientv3.Op{clientv3.OpPut(c.layout.restoring(), name)})
	if err != nil {
		return err
	}
	first := begun.Header.Revision
	last := first + int64(len(snapshot.Records)) + restoreHeadroom
	// As on disk, the versions also lie above the time in microseconds, in case a later store is lost.
	floor := max(old.Offset+last, snapshot.Revision, time.Now().UnixMicro())
	next := state{Format: formatVersion, Generation: first, Offset: floor - first, Restored: name}
	if err := c.stage(ctx, old, c.layout.generation(first), snapshot.Records); err != nil {
		return err
	}
	return c.switchOver(ctx, old, next, last)
}

func (c *Client) stage(ctx context.Context, old state, g generation, records []*store.Record) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(bulkWriters)
	for _, record := range records {
		writers.Go(func() error {
			// A try that was given up may still arrive after the switch, and must then do nothing.
			_, err := c.members.txn(ctx, ample, []clientv3.Cmp{writtenAt(c.layout.state(), old.revision)}, g.writes(&store.Swap{Record: *record, Takes: record.Allocations}, record.Data))
			return err
		})
	}
	return writers.Wait()
}

// switchOver needs the old objects' latest write to be before the revision last.
func (c *Client) switchOver(ctx context.Context, old, next state, last int64) error {
	retired := c.layout.generation(old.Generation)
	value, _ := json.Marshal(next) // strings and numbers cannot fail
	_, err := c.members.txn(ctx, ample, []clientv3.Cmp{
		writtenAt(c.layout.state(), old.revision), clientv3.Compare(clientv3.ModRevision(retired.head()), "<", last),
	}, []clientv3.Op{
		clientv3.OpPut(c.layout.state(), string(value)),
		clientv3.OpPut(c.layout.generation(next.Generation).head(), ""),
		clientv3.OpPut(retired.objects(), ""), // ends the watches of the servers that run
	})
	if err != nil {
		return err
	}
	now, err := c.readState(ctx)
	if err == nil && now.Generation != next.Generation {
		err = errors.New("another restore got in first, so this one has changed nothing: start the server again to repeat it")
	}
	return err
}

// dropBefore deletes the generations that were replaced, or left unfinished.
func (c *Client) dropBefore(ctx context.Context, number int64) error {
	if number == 0 {
		return nil
	}
	_, err := c.members.txn(ctx, ample, nil, []clientv3.Op{
		clientv3.OpDelete(string(c.layout.generation(0)), clientv3.WithRange(string(c.layout.generation(number)))),
	})
	return err
}
