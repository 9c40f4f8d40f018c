package host

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

const (
	diskWatchInterval = 10 * time.Second
	fullDisk          = 1 << 20 // bytes that are left
)

// diskWatch tells the pods that have volumes in a folder when its disk is full. It looks only while there are some.
type diskWatch struct {
	dir    string
	events *events.Recorder
	looks  *queue.Queue[struct{}]

	mu   sync.Mutex
	pods map[types.UID]*diskUser
}

type diskUser struct {
	pod  corev1.ObjectReference
	told bool
}

func newDiskWatch(dir string, node agent.Facilities) *diskWatch {
	d := &diskWatch{dir: dir, events: node.Events, pods: map[types.UID]*diskUser{}}
	d.looks = queue.New(node.Queues.RealTime(), "volume disk", 1, d.look)
	return d
}

func (d *diskWatch) add(pod *corev1.Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pods[pod.UID] == nil {
		d.pods[pod.UID] = &diskUser{pod: events.About(client.Pods.Resource, pod)}
	}
	d.looks.Add(struct{}{})
}

func (d *diskWatch) remove(pod types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.pods, pod)
}

func (d *diskWatch) look(context.Context, struct{}) error {
	space, err := disk.SpaceOf(d.dir)
	full := err == nil && (space.AvailableBytes < fullDisk || space.Inodes > 0 && space.InodesFree == 0)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, user := range d.pods {
		if full && !user.told {
			d.events.Warning(user.pod, "VolumeDiskFull", "The disk that holds the pod's volumes is full, and writes fail; make room on the disk of %s", d.dir)
		} else if !full && user.told {
			d.events.Normal(user.pod, "VolumeDiskHasRoom", "The disk that holds the pod's volumes has room again")
		}
		user.told = full
	}
	if len(d.pods) > 0 {
		d.looks.AddAfter(struct{}{}, diskWatchInterval)
	}
	return nil
}
