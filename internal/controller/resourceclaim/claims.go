package resourceclaim

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
)

func (c *claimController) syncClaim(ctx context.Context, claim *v1beta1.ResourceClaim) (time.Time, error) {
	var remaining []v1beta1.ResourceClaimConsumerReference
	for _, consumer := range claim.Status.ReservedFor {
		if consumer.APIGroup == "" && consumer.Resource == client.Pods.Resource.Resource {
			if over, err := c.podIsOver(ctx, claim.Namespace, consumer.Name, consumer.UID); err != nil {
				return time.Time{}, err
			} else if over {
				continue
			}
		}
		remaining = append(remaining, consumer)
	}
	if len(remaining) < len(claim.Status.ReservedFor) || len(remaining) == 0 && claim.DeletionTimestamp != nil {
		return time.Time{}, controller.IgnoreNotFound(c.release(ctx, claim, remaining))
	}
	if len(remaining) > 0 {
		return time.Time{}, nil
	}
	return time.Time{}, c.deleteIfOwnerIsDone(ctx, claim)
}

// podIsOver asks the server before it believes that a pod is gone, for a claim may be seen before its pod.
func (c *claimController) podIsOver(ctx context.Context, namespace, name string, uid types.UID) (bool, error) {
	pod, err := c.pods.Objects.Get(ctx, namespace, name)
	if err != nil || pod.UID != uid {
		pod, err = c.pods.Objects.GetLatest(ctx, namespace, name)
	}
	return err != nil || pod.UID != uid || done(pod), controller.IgnoreNotFound(err)
}

// release leaves a claim to these consumers. With none its devices are freed, unless someone other than the scheduler
// allocated them.
func (c *claimController) release(ctx context.Context, claim *v1beta1.ResourceClaim, consumers []v1beta1.ResourceClaimConsumerReference) (err error) {
	free := len(consumers) == 0 && slices.Contains(claim.Finalizers, podclaims.Finalizer)
	if len(consumers) < len(claim.Status.ReservedFor) || free && claim.Status.Allocation != nil {
		released := *claim
		if released.Status.ReservedFor = consumers; free {
			released.Status.Allocation = nil
		}
		if claim, err = c.claims.Objects.UpdateStatus(ctx, &released); err != nil {
			return err
		}
	}
	if free {
		unprotected := *claim
		unprotected.Finalizers = controller.Without(claim.Finalizers, podclaims.Finalizer)
		_, err = c.claims.Objects.Update(ctx, &unprotected)
	}
	return err
}

// deleteIfOwnerIsDone removes the claim of a pod that is done but stays. For a pod that is gone, the garbage collector does.
func (c *claimController) deleteIfOwnerIsDone(ctx context.Context, claim *v1beta1.ResourceClaim) error {
	owner := metav1.GetControllerOfNoCopy(claim)
	if owner == nil || owner.APIVersion != "v1" || owner.Kind != client.Pods.Kind {
		return nil
	}
	pod, err := c.pods.Objects.Get(ctx, claim.Namespace, owner.Name)
	if err != nil || pod.UID != owner.UID || !done(pod) {
		return controller.IgnoreNotFound(err)
	}
	return controller.Delete(ctx, c.Client, client.ResourceClaims.Resource, claim)
}
