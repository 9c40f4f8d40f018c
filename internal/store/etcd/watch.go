package etcd

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// watch reports the changes below a prefix after a revision, until something fails or the member is left.
func (m *members) watch(ctx context.Context, prefix string, after int64, report func(*mvccpb.Event) error) error {
	from, stay := m.pick()
	watching, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	defer context.AfterFunc(stay, cancel)()
	broken := func(err error) error {
		if ctx.Err() == nil {
			m.moveOn(stay)
		}
		return fmt.Errorf("%s: %w", from.url, err)
	}
	stream, err := pb.NewWatchClient(from.conn).Watch(watching)
	if err != nil {
		return broken(err)
	}
	_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{
		Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix)), StartRevision: after + 1,
	}}}) // Recv gives the cause of a failure
	for {
		response, err := stream.Recv()
		switch {
		case err != nil:
			return broken(err)
		case response.CompactRevision != 0:
			return store.ErrCompacted
		case response.Canceled:
			return broken(fmt.Errorf("the watch was ended: %s", response.CancelReason))
		}
		for _, event := range response.Events {
			if err := report(event); err != nil {
				return err
			}
		}
	}
}
