package plugins

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// claims reads a pod's PersistentVolumeClaims. One that is missing is a rejection.
func (env Env) claims(ctx context.Context, pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim, err error) {
	for _, ref := range view.ClaimsOf(pod) {
		claim, err := client.PersistentVolumeClaims.On(env.Client).Get(ctx, pod.Namespace, ref.Name)
		switch {
		case apierrors.IsNotFound(err) && ref.Ephemeral:
			return nil, rejectPod("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", ref.Name)
		case apierrors.IsNotFound(err):
			return nil, rejectPod("persistentvolumeclaim %q not found", ref.Name)
		case err != nil:
			return nil, err
		}
		if ref.Ephemeral {
			if err := ephemeral.VolumeIsForPod(pod, claim); err != nil {
				return nil, rejectPod("%v", err)
			}
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

func rejectPod(format string, args ...any) error {
	return scheduling.RejectUnresolvable(fmt.Sprintf(format, args...))
}

// optional reads a cluster-scoped object, and gives nil if there is none.
func optional[T client.Object](ctx context.Context, env Env, kind client.Kind[T], name string) (obj T, err error) {
	if name == "" {
		return obj, nil
	}
	found, err := kind.On(env.Client).Get(ctx, "", name)
	if apierrors.IsNotFound(err) {
		return obj, nil
	}
	return found, err
}

// storageHint is the hint of the volume plugins. They cannot cheaply tell which volume, class or node will help,
// but can pass over other pods' claims, and pods that have no storage.
type storageHint struct{}

func (storageHint) Hint(_ context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	switch subject := cmp.Or(change.New, change.Old).(type) {
	case *corev1.PersistentVolumeClaim:
		return subject.Namespace == pod.Namespace &&
			slices.ContainsFunc(view.ClaimsOf(pod.Pod), func(claim view.Claim) bool { return claim.Name == subject.Name })
	case *corev1.PersistentVolume:
		return subject.Spec.ClaimRef == nil || subject.Spec.ClaimRef.Namespace == pod.Namespace &&
			slices.ContainsFunc(view.ClaimsOf(pod.Pod), func(claim view.Claim) bool { return claim.Name == subject.Spec.ClaimRef.Name })
	case *corev1.Pod:
		return change.New == nil && (len(view.ClaimsOf(subject)) > 0 || slices.ContainsFunc(subject.Spec.Volumes, isDisk))
	case *corev1.Namespace:
		return false
	}
	return true
}
