// Package volumebinder binds PersistentVolumeClaims to PersistentVolumes, and hands the rest to provisioners.
//
// A binding takes two writes, the volume's first. Either may be lost or raced, so each state in between is repaired.
package volumebinder

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the persistent volume binder.
var Definition = controller.Definition{
	Name: "persistentvolume-binder-controller", Aliases: []string{"persistentvolume-binder"}, ServiceAccount: "persistent-volume-binder", Start: start,
}

type (
	volume = corev1.PersistentVolume
	claim  = corev1.PersistentVolumeClaim
)

type reconciler struct {
	env     controller.Env
	claims  *controller.Loop[*claim]
	volumes *controller.Loop[*volume]
	classes client.Typed[*storagev1.StorageClass]
	events  *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, classes: client.StorageClasses.On(env.Client), events: env.Recorder("persistentvolume-controller")}
	r.claims = controller.NewLoop(env, client.PersistentVolumeClaims, func(ctx context.Context, c *claim) (time.Time, error) {
		return time.Time{}, r.syncClaim(ctx, c)
	})
	r.volumes = controller.NewLoop(env, client.PersistentVolumes, func(ctx context.Context, v *volume) (time.Time, error) {
		return time.Time{}, r.syncVolume(ctx, v)
	})
	return errors.Join(
		r.classes.Subscribe(ctx, func(_, _ *storagev1.StorageClass) { r.claims.AddWhere(ctx, "", unbound) }),
		r.volumes.Objects.Subscribe(ctx, func(old, current *volume) { r.volumeChanged(ctx, old, current) }),
		r.claims.Objects.Subscribe(ctx, func(old, current *claim) { r.claimChanged(ctx, cmp.Or(current, old)) }),
		r.volumes.Start(ctx),
		r.claims.Start(ctx),
	)
}

var volumesByClaim = &client.Index{Keys: func(obj client.Object) []string {
	if ref := obj.(*volume).Spec.ClaimRef; ref != nil {
		return []string{string(ref.UID)}
	}
	return nil
}}

func (r *reconciler) claimChanged(ctx context.Context, c *claim) {
	volumes, _ := r.volumes.Objects.Lookup(ctx, volumesByClaim, string(c.UID)) // read from memory
	for _, v := range volumes {
		r.volumes.Add(controller.KeyOf(v))
	}
}

func (r *reconciler) volumeChanged(ctx context.Context, old, current *volume) {
	for _, v := range controller.Versions(old, current) {
		if ref := v.Spec.ClaimRef; ref != nil {
			r.claims.Add(controller.Key{Namespace: ref.Namespace, Name: ref.Name})
		}
	}
	name, offered := cmp.Or(current, old).Name, current != nil && current.Spec.ClaimRef == nil
	if offered || old == nil || current == nil {
		r.claims.AddWhere(ctx, "", func(c *claim) bool { return c.Spec.VolumeName == name || offered && unbound(c) })
	}
}

func unbound(c *claim) bool {
	return !metav1.HasAnnotation(c.ObjectMeta, volumehelpers.AnnBindCompleted)
}
