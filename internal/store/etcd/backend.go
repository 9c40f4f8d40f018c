package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/encryption"
)

// pageSize keeps a page of the largest objects under gRPC's limit.
const pageSize = 500

var (
	errReplaced = errors.New("a snapshot has replaced all objects, so this server must start again")
	errWentBack = errors.New("etcd has lost writes that this server has seen: if it was restored, restore it with " +
		"--bump-revision and --mark-compacted, so that no resource version repeats; then start the servers again")
)

// Backend implements store.SharedBackend for one generation of objects.
type Backend struct {
	*Client
	state      state
	generation generation
	encryption encryption.Config
	replaced   func()

	cursor   int64                 // etcd's revision up to which Load and Follow have reported
	outdated []store.Record        // those of the first Load that another key would encrypt now
	loaded   bool                  // once the first Load has returned
	head     atomic.Int64          // the highest revision of the head that was seen
	ended    atomic.Pointer[error] // why the generation can no longer be used
}

// Open returns the backend of the present objects. It calls replaced once a restore has put others in their place.
func (c *Client) Open(ctx context.Context, keys encryption.Config, replaced func()) (*Backend, error) {
	s, err := c.readState(ctx)
	if err != nil {
		return nil, err
	}
	b := &Backend{Client: c, state: s, generation: c.layout.generation(s.Generation), encryption: keys, replaced: sync.OnceFunc(replaced)}
	return b, c.dropBefore(ctx, s.Generation)
}

// Latest implements store.SharedBackend.
func (b *Backend) Latest(ctx context.Context) (int64, error) {
	head, _, err := b.readHead(ctx, brief)
	return head + b.state.Offset, err
}

// readHead returns etcd's revisions of the latest write of an object, and of the latest write of all.
func (b *Backend) readHead(ctx context.Context, within limits) (head, now int64, err error) {
	seen := b.head.Load()
	response, err := b.members.txn(ctx, within, nil, b.headReads())
	if err != nil {
		return 0, 0, err
	}
	head, err = b.checkHead(response, seen)
	return head, response.Header.Revision, err
}

func (b *Backend) headReads() []clientv3.Op {
	return []clientv3.Op{clientv3.OpGet(b.layout.state(), clientv3.WithKeysOnly()), clientv3.OpGet(b.generation.head())}
}

// checkHead takes the answer to headReads, and a revision that the head had before they were sent.
func (b *Backend) checkHead(response *clientv3.TxnResponse, seen int64) (int64, error) {
	stateRevision, head := revisionIn(response, 0), revisionIn(response, 1)
	switch {
	case stateRevision > b.state.revision:
		return 0, b.end(errReplaced)
	case stateRevision < b.state.revision || head < seen:
		return 0, b.end(errWentBack)
	}
	b.sawHead(head)
	return head, b.usable()
}

func (b *Backend) sawHead(revision int64) {
	for seen := b.head.Load(); seen < revision && !b.head.CompareAndSwap(seen, revision); seen = b.head.Load() {
	}
}

func (b *Backend) end(cause error) error {
	if b.ended.CompareAndSwap(nil, &cause) && errors.Is(cause, errReplaced) {
		b.replaced()
	}
	return b.usable()
}

func (b *Backend) usable() error {
	if cause := b.ended.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Load implements store.SharedBackend.
func (b *Backend) Load(ctx context.Context, visit func(*store.Record) error) (int64, error) {
	head, now, err := b.readHead(ctx, ample)
	if err != nil {
		return 0, err
	}
	end := clientv3.GetPrefixRangeEnd(b.generation.objects())
	for from, more := b.generation.objects(), true; more; {
		page, err := b.members.get(ctx, ample, from, clientv3.WithRange(end), clientv3.WithRev(now), clientv3.WithLimit(pageSize))
		if err != nil {
			return 0, err
		}
		for _, kv := range page.Kvs {
			record, outdated, err := b.decode(kv)
			if err == nil {
				err = visit(record)
			}
			if err != nil {
				return 0, err
			}
			if from = string(kv.Key) + "\x00"; outdated && !b.loaded {
				b.outdated = append(b.outdated, *record)
			}
		}
		more = page.More
	}
	if b.cursor = now; !b.loaded {
		b.loaded, err = true, b.reencrypt(ctx)
	}
	return head + b.state.Offset, err
}

// Follow implements store.SharedBackend.
func (b *Backend) Follow(ctx context.Context, report func(*store.Record) error) error {
	if err := b.usable(); err != nil {
		return err
	}
	return b.members.watch(ctx, b.generation.objects(), b.cursor, func(event *mvccpb.Event) error {
		if string(event.Kv.Key) == b.generation.objects() {
			return b.end(errReplaced) // the deletions that follow must reach no subscriber
		}
		record, err := b.change(event)
		if err == nil {
			err = report(record)
		}
		if err == nil {
			b.cursor = event.Kv.ModRevision
		}
		return err
	})
}

func (b *Backend) change(event *mvccpb.Event) (*store.Record, error) {
	if event.Type == mvccpb.PUT {
		record, _, err := b.decode(event.Kv)
		return record, err
	}
	key, err := b.generation.parseKey(event.Kv.Key)
	return &store.Record{Key: key, Revision: event.Kv.ModRevision + b.state.Offset}, err
}

// decode reports whether another key would encrypt the record now.
func (b *Backend) decode(kv *mvccpb.KeyValue) (record *store.Record, outdated bool, err error) {
	record = &store.Record{Revision: kv.ModRevision + b.state.Offset}
	if record.Key, err = b.generation.parseKey(kv.Key); err == nil {
		err = decodeValue(kv.Value, record)
	}
	if err != nil {
		return nil, false, fmt.Errorf("the key %q in etcd cannot be read, because %w: delete it, and start the servers again", kv.Key, err)
	}
	outdated, err = b.encryption.Decrypt(record)
	return record, outdated, err
}
