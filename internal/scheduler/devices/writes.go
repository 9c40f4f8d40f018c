package devices

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// PreBind stores the pod's allocations and reservations.
func (p *Plugin) PreBind(ctx context.Context, pod *scheduling.Pod) (time.Duration, error) {
	if !p.concerns(pod.Pod) {
		return 0, nil
	}
	promises := p.ledger.borrow(pod.UID)
	defer p.ledger.drop(ctx, promises)
	if len(promises) == 0 && len(podclaims.Names(pod.Pod)) > 0 {
		return 0, errors.New("no devices are reserved for the pod: the plugin must be enabled at reserve too")
	}
	for _, promise := range promises {
		if err := p.keep(ctx, promise, pod.Pod); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (p *Plugin) keep(ctx context.Context, promise *promise, pod *corev1.Pod) error {
	promise.writing.Lock()
	defer promise.writing.Unlock()
	for {
		// A conflict means that someone wrote in between, so each round sees a newer claim.
		if err := p.write(ctx, promise.claim, pod); !apierrors.IsConflict(err) {
			return err
		}
	}
}

func (p *Plugin) write(ctx context.Context, promised *v1beta1.ResourceClaim, pod *corev1.Pod) error {
	name := promised.Namespace + "/" + promised.Name
	claim, err := p.ledger.claims.GetLatest(ctx, promised.Namespace, promised.Name)
	switch {
	case err != nil:
		return fmt.Errorf("get updated claim %s: %w", name, err)
	case claim.UID != promised.UID || claim.DeletionTimestamp != nil:
		return fmt.Errorf("claim %s got deleted in the meantime", name)
	case claim.Status.Allocation != nil && !sameDevices(claim, promised):
		return fmt.Errorf("claim %s got allocated elsewhere in the meantime", name)
	case podclaims.Reserved(claim, pod):
		return nil
	}
	if claim.Status.Allocation == nil && !slices.Contains(claim.Finalizers, podclaims.Finalizer) {
		protected := *claim
		protected.Finalizers = append(slices.Clone(claim.Finalizers), podclaims.Finalizer)
		if claim, err = p.ledger.claims.Update(ctx, &protected); err != nil {
			return fmt.Errorf("add finalizer to claim %s: %w", name, err)
		}
	}
	reserved := *claim
	if reserved.Status.Allocation == nil {
		reserved.Status.Allocation = promised.Status.Allocation
	}
	reserved.Status.ReservedFor = append(slices.Clone(claim.Status.ReservedFor), podclaims.Consumer(pod))
	if _, err := p.ledger.claims.UpdateStatus(ctx, &reserved); err != nil {
		return fmt.Errorf("add reservation to claim %s: %w", name, err)
	}
	return nil
}

// PostFilter gives up an allocation that keeps the pod from a node, if no other pod uses it.
func (p *Plugin) PostFilter(ctx context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, rejections scheduling.Rejections) (string, error) {
	if !p.concerns(pod.Pod) {
		return "", scheduling.Reject()
	}
	n, _ := p.needsOf(ctx, pod.Pod) // Filter has reported why there is none
	if n == nil {
		return "", scheduling.Reject("no new claims to deallocate")
	}
	for _, claim := range n.allocated {
		hinders := func(node *scheduling.Node) bool {
			return rejections.For(node.Name) == allocatedElsewhere && !selects(claim.Status.Allocation.NodeSelector, node.Node)
		}
		if p.ledger.promised(claim.UID) || !slices.ContainsFunc(nodes, hinders) {
			continue
		}
		if freed, err := p.withdraw(ctx, claim, pod.Pod); err != nil {
			return "", err
		} else if freed {
			return "", scheduling.Reject("deallocation of ResourceClaim completed")
		}
	}
	return "", scheduling.Reject("still not schedulable")
}

// withdraw takes back the reservation that a failed binding has left, and the allocation with the last of them.
func (p *Plugin) withdraw(ctx context.Context, claim *v1beta1.ResourceClaim, pod *corev1.Pod) (freed bool, err error) {
	updated := *claim
	updated.Status.ReservedFor = slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor),
		func(consumer v1beta1.ResourceClaimConsumerReference) bool { return consumer.UID == pod.UID })
	if freed = len(updated.Status.ReservedFor) == 0; freed {
		updated.Status.Allocation = nil
	} else if !podclaims.Reserved(claim, pod) {
		return false, nil
	}
	_, err = p.ledger.claims.UpdateStatus(ctx, &updated)
	return freed, err
}
