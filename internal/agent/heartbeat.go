package agent

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// renewalsPerLease is how often a lease is renewed within its duration.
const renewalsPerLease = 4

func (n *node) leaseDuration() time.Duration {
	return time.Duration(n.settings.NodeLeaseDurationSeconds) * time.Second
}

// heartbeat renews the node's lease. A real machine's pressures and images are looked at on the same occasion.
func (n *node) heartbeat(ctx context.Context) error {
	if silent, _ := n.mode(); silent {
		return nil
	}
	n.agent.heartbeats.AddAfter(n, n.leaseDuration()/renewalsPerLease)
	if !n.instant {
		n.agent.reports.Add(n)
		n.warden.look()
		n.noticeSleep()
	}
	node, err := client.Nodes.On(n.client).Get(ctx, "", n.name)
	if err != nil {
		return ignoreNotFound(err)
	}
	leases := client.Leases.On(n.client)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: n.name}}
	write := leases.Create
	if old, err := leases.Get(ctx, lease.Namespace, lease.Name); err == nil {
		lease.ObjectMeta, write = old.ObjectMeta, leases.Update
	}
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: client.Nodes.Kind, Name: n.name, UID: node.UID}}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: ptr.To(n.name), LeaseDurationSeconds: ptr.To(n.settings.NodeLeaseDurationSeconds),
		RenewTime: ptr.To(metav1.NewMicroTime(time.Now().Truncate(time.Microsecond))),
	}
	_, err = write(ctx, lease)
	return err
}

// noticeSleep has the pods look at their tokens after the machine has slept or its clock was set. No timer tells of either.
func (n *node) noticeSleep() {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now().Round(0)
	if !n.lastBeat.IsZero() && now.Sub(n.lastBeat).Abs() > n.leaseDuration() {
		for _, w := range n.workers {
			w.post(w.refresh)
		}
	}
	n.lastBeat = now
}
