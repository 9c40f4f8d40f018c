// Package volumeprotection keeps a claim that a pod uses, and a volume that is bound, from being removed.
package volumeprotection

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
)

const (
	claimFinalizer  = "kubernetes.io/pvc-protection"
	volumeFinalizer = "kubernetes.io/pv-protection"
)

// ClaimDefinition is the controller that protects claims.
var ClaimDefinition = controller.Definition{
	Name: "persistentvolumeclaim-protection-controller", Aliases: []string{"pvc-protection"},
	ServiceAccount: "pvc-protection-controller", Start: protectClaims,
}

// VolumeDefinition is the controller that protects volumes.
var VolumeDefinition = controller.Definition{
	Name: "persistentvolume-protection-controller", Aliases: []string{"pv-protection"},
	ServiceAccount: "pv-protection-controller", Start: protectVolumes,
}

func protectVolumes(ctx context.Context, env controller.Env) error {
	return protect(env, client.PersistentVolumes, volumeFinalizer, func(_ context.Context, volume *corev1.PersistentVolume) (bool, error) {
		return volume.Status.Phase == corev1.VolumeBound, nil
	}).Start(ctx)
}

func protectClaims(ctx context.Context, env controller.Env) error {
	pods := client.Pods.On(env.Client)
	loop := protect(env, client.PersistentVolumeClaims, claimFinalizer, func(ctx context.Context, claim *corev1.PersistentVolumeClaim) (bool, error) {
		neighbours, err := pods.List(ctx, claim.Namespace)
		return slices.ContainsFunc(neighbours, func(pod *corev1.Pod) bool { return slices.Contains(claimsInUse(pod), claim.Name) }), err
	})
	err := pods.Subscribe(ctx, func(old, current *corev1.Pod) {
		if old != nil && (current == nil || current.DeletionTimestamp != nil || current.UID != old.UID) {
			for _, name := range claimsInUse(old) {
				loop.Add(controller.Key{Namespace: old.Namespace, Name: name})
			}
		}
	})
	return errors.Join(err, loop.Start(ctx))
}

// claimsInUse returns the claims that a pod holds. One that is not on a node holds none, and cannot get there while
// a claim of its is being deleted.
func claimsInUse(pod *corev1.Pod) (names []string) {
	if pod.Spec.NodeName == "" {
		return nil
	}
	// A pod that has been shut down lets go of its own claims, or its foreground deletion would wait for them forever.
	shutDown := pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil && !shutDown {
			names = append(names, podstate.ClaimName(pod, volume))
		}
	}
	return names
}

// protect keeps a finalizer on each object until it is deleted and not in use.
func protect[T client.Object](env controller.Env, kind client.Kind[T], finalizer string, inUse func(context.Context, T) (bool, error)) *controller.Loop[T] {
	return controller.NewLoop(env, kind, func(ctx context.Context, obj T) (time.Time, error) {
		finalizers := obj.GetFinalizers()
		switch protected, deleted := slices.Contains(finalizers, finalizer), obj.GetDeletionTimestamp() != nil; {
		case !protected && !deleted:
			finalizers = append(slices.Clone(finalizers), finalizer)
		case protected && deleted:
			if used, err := inUse(ctx, obj); used || err != nil {
				return time.Time{}, err
			}
			finalizers = controller.Without(finalizers, finalizer)
		default:
			return time.Time{}, nil
		}
		updated := obj.DeepCopyObject().(T)
		updated.SetFinalizers(finalizers)
		_, err := kind.On(env.Client).Update(ctx, updated)
		return time.Time{}, err
	})
}
