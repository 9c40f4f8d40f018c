package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

const (
	// writeLimit is a little over the time after which etcd itself gives up on a write.
	writeLimit = 8 * time.Second
	// maxOperations keeps each level of a transaction well under etcd's default --max-txn-ops of 128.
	maxOperations = 60
	// bulkWriters is how many objects of a restore or a change of keys are written at once.
	bulkWriters = 32
)

// Swap implements store.SharedBackend.
func (b *Backend) Swap(ctx context.Context, swap *store.Swap) (revision int64, made bool, err error) {
	if err := b.usable(); err != nil {
		return 0, false, fmt.Errorf("%w: %w", store.ErrCutOff, err)
	}
	if b.resigned(swap.Term) {
		return 0, false, store.ErrDeposed
	}
	data := swap.Data
	if data != nil {
		if data, err = b.encryption.Encrypt(&swap.Record); err != nil {
			return 0, false, err
		}
	}
	reads, seen := b.headReads(), b.head.Load()
	if swap.Term != 0 {
		reads = append(reads, clientv3.OpGet(b.layout.server(swap.Term), clientv3.WithKeysOnly()))
	}
	var response *clientv3.TxnResponse
	err = b.members.once(ctx, writeLimit, func(ctx context.Context, to *member) (err error) {
		response, err = to.kv.Txn(ctx).If(b.expectations(swap)...).Then(b.generation.writes(swap, data)...).Else(reads...).Commit()
		return err
	})
	if err != nil {
		return 0, false, explainWrite(err)
	}
	if response.Succeeded {
		b.sawHead(response.Header.Revision)
		return response.Header.Revision + b.state.Offset, true, nil
	}
	head, err := b.checkHead(response, seen)
	switch {
	case err != nil:
		return 0, false, fmt.Errorf("%w: %w", store.ErrCutOff, err)
	case swap.Term != 0 && revisionIn(response, len(reads)-1) == 0:
		return 0, false, store.ErrDeposed
	}
	return head + b.state.Offset, false, nil
}

func (b *Backend) expectations(swap *store.Swap) []clientv3.Cmp {
	g := b.generation
	untouchedSince := func(key string, revision int64) clientv3.Cmp {
		return clientv3.Compare(clientv3.ModRevision(key), "<", revision-b.state.Offset+1)
	}
	expected := []clientv3.Cmp{writtenAt(b.layout.state(), b.state.revision), writtenAt(g.object(swap.Key), max(swap.Replaces-b.state.Offset, 0))}
	if swap.Term != 0 {
		// A server that has become the oldest stays so for as long as its key lasts.
		expected = append(expected, clientv3.Compare(clientv3.ModRevision(b.layout.server(swap.Term)), ">", 0))
	}
	if swap.Turn != "" {
		expected = append(expected, untouchedSince(g.turn(swap.Turn), swap.Since))
	}
	if len(swap.Takes) > maxOperations {
		return append(expected, untouchedSince(g.allocations(), swap.FreeAt).WithPrefix())
	}
	for _, allocation := range swap.Takes {
		expected = append(expected, absent(g.allocations()+allocation))
	}
	return expected
}

// writes takes the data as it is stored.
func (g generation) writes(swap *store.Swap, data []byte) []clientv3.Op {
	key := g.object(swap.Key)
	writes := []clientv3.Op{clientv3.OpDelete(key), clientv3.OpPut(g.head(), "")}
	if data != nil {
		writes[0] = clientv3.OpPut(key, encodeValue(&swap.Record, data))
	}
	if swap.Turn != "" {
		writes = append(writes, clientv3.OpPut(g.turn(swap.Turn), ""))
	}
	var allocations []clientv3.Op
	for _, allocation := range swap.Takes {
		allocations = append(allocations, clientv3.OpPut(g.allocations()+allocation, key))
	}
	for _, allocation := range swap.Releases {
		allocations = append(allocations, clientv3.OpDelete(g.allocations()+allocation))
	}
	for some := range slices.Chunk(allocations, maxOperations) {
		writes = append(writes, clientv3.OpTxn(nil, some, nil))
	}
	return writes
}

func explainWrite(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrRequestTooLarge) || status.Code(err) == codes.ResourceExhausted:
		return store.ErrTooLarge
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: compact and defragment etcd or raise its --quota-backend-bytes, and then run `etcdctl alarm disarm`", err)
	case errors.Is(err, rpctypes.ErrNoLeader):
		return fmt.Errorf("%w: %w", store.ErrCutOff, err)
	case passing(err):
		return fmt.Errorf("%w: %w", store.ErrUncertain, err)
	}
	return err
}

// reencrypt completes a change of keys. An object that another server has written meanwhile is left as it is.
func (b *Backend) reencrypt(ctx context.Context) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(bulkWriters)
	for _, record := range b.outdated {
		writers.Go(func() error {
			record.Replaces = record.Revision
			_, _, err := b.Swap(ctx, &store.Swap{Record: record})
			return err
		})
	}
	b.outdated = nil
	return writers.Wait()
}
