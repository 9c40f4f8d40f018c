// Package ephemeralvolume creates the claims behind a pod's ephemeral volumes. They go when the pod does.
package ephemeralvolume

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the ephemeral volume controller.
var Definition = controller.Definition{
	Name: "ephemeral-volume-controller", Aliases: []string{"ephemeral-volume"}, ServiceAccount: "ephemeral-volume-controller", Start: start,
}

func start(ctx context.Context, env controller.Env) error {
	claims, recorder := client.PersistentVolumeClaims.On(env.Client), env.Recorder("ephemeral_volume")
	loop := controller.NewLoop(env, client.Pods, func(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
		for _, volume := range neededVolumes(pod) {
			claim, err := claims.Get(ctx, pod.Namespace, ephemeral.VolumeClaimName(pod, volume))
			if apierrors.IsNotFound(err) {
				_, err = claims.Create(ctx, newClaim(pod, volume))
			} else if err == nil {
				err = ephemeral.VolumeIsForPod(pod, claim)
			}
			if err != nil {
				recorder.Warning(events.About(client.Pods.Resource, pod), "FailedBinding", "ephemeral volume %s: %v", volume.Name, err)
				return time.Time{}, err
			}
		}
		return time.Time{}, nil
	})
	needsClaims := func(pod *corev1.Pod) bool { return len(neededVolumes(pod)) > 0 }
	err := claims.Subscribe(ctx, func(old, current *corev1.PersistentVolumeClaim) {
		if current == nil {
			loop.AddWhere(ctx, old.Namespace, func(pod *corev1.Pod) bool { return strings.HasPrefix(old.Name, pod.Name) && needsClaims(pod) })
		}
	})
	return errors.Join(err, loop.StartWhere(ctx, needsClaims))
}

func neededVolumes(pod *corev1.Pod) (volumes []*corev1.Volume) {
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil && pod.DeletionTimestamp == nil {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

func newClaim(pod *corev1.Pod, volume *corev1.Volume) *corev1.PersistentVolumeClaim {
	template := volume.Ephemeral.VolumeClaimTemplate
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume), Labels: template.Labels, Annotations: template.Annotations,
			OwnerReferences: []metav1.OwnerReference{ownership.Of(client.Pods, pod).Reference()},
		},
		Spec: template.Spec,
	}
}
