// Package volumeexpander tells the owner of a claim that has grown that the rest is up to an external resizer.
package volumeexpander

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

// Definition is the expand controller.
var Definition = controller.Definition{
	Name: "persistentvolume-expander-controller", Aliases: []string{"persistentvolume-expander"}, ServiceAccount: "expand-controller", Start: start,
}

func start(ctx context.Context, env controller.Env) error {
	recorder := env.Recorder("volume_expand")
	loop := controller.NewLoop(env, client.PersistentVolumeClaims, func(ctx context.Context, claim *corev1.PersistentVolumeClaim) (time.Time, error) {
		volume, err := client.PersistentVolumes.On(env.Client).Get(ctx, "", claim.Spec.VolumeName)
		if err == nil && !localvolume.Owns(volume) {
			recorder.Normal(events.About(client.PersistentVolumeClaims.Resource, claim), "ExternalExpanding", "waiting for an external controller to expand this PVC")
		}
		return time.Time{}, controller.IgnoreNotFound(err)
	})
	return loop.Objects.Subscribe(ctx, func(old, current *corev1.PersistentVolumeClaim) {
		if old != nil && current != nil && current.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) > 0 {
			loop.Add(controller.KeyOf(current))
		}
	})
}
