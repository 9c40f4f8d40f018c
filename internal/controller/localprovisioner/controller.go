// Package localprovisioner gives claims a folder on the node of their first pod, and expands and reclaims those volumes.
package localprovisioner

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/localvolume"
)

const name = "local-volume-provisioner"

// Definition is the built-in provisioner.
var Definition = controller.Definition{Name: name, ServiceAccount: name, Start: start}

type (
	volume = corev1.PersistentVolume
	claim  = corev1.PersistentVolumeClaim
)

type provisioner struct {
	env     controller.Env
	claims  *controller.Loop[*claim]
	volumes *controller.Loop[*volume]
	nodes   *controller.Loop[*corev1.Node]
	classes *controller.Loop[*storagev1.StorageClass]
	events  *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	p := &provisioner{env: env, events: env.Recorder(name)}
	p.claims = controller.NewLoop(env, client.PersistentVolumeClaims, untimed(p.syncClaim))
	p.volumes = controller.NewLoop(env, client.PersistentVolumes, untimed(p.reclaim))
	p.nodes = controller.NewLoop(env, client.Nodes, untimed(p.withdrawRequests))
	p.classes = controller.NewLoop(env, client.StorageClasses, untimed(p.yieldDefault))
	return errors.Join(
		p.classes.Objects.Subscribe(ctx, func(_, _ *storagev1.StorageClass) {
			p.classes.Add(controller.Key{Name: localvolume.ClassName})
			p.claims.AddWhere(ctx, "", handedOver)
		}),
		p.nodes.Objects.Subscribe(ctx, func(old, current *corev1.Node) { p.nodeChanged(ctx, old, current) }),
		p.volumes.Objects.Subscribe(ctx, func(old, current *volume) {
			if v := cmp.Or(current, old); localvolume.Owns(v) {
				p.volumes.Add(controller.KeyOf(v))
				p.nodes.Add(controller.Key{Name: nodeOf(v)})
			}
		}),
		// A claim that a user bound to a retained volume was never handed over.
		p.claims.StartWhere(ctx, func(c *claim) bool { return handedOver(c) || grown(c) }),
	)
}

func untimed[T client.Object](sync func(context.Context, T) error) controller.Sync[T] {
	return func(ctx context.Context, obj T) (time.Time, error) { return time.Time{}, sync(ctx, obj) }
}

func handedOver(c *claim) bool {
	return c.Annotations[volumehelpers.AnnStorageProvisioner] == localvolume.Provisioner
}

// nodeOf names the node of a claim or a volume.
func nodeOf(obj client.Object) string { return obj.GetAnnotations()[volumehelpers.AnnSelectedNode] }

var volumesByNode = &client.Index{Keys: func(obj client.Object) []string {
	if localvolume.Owns(obj.(*volume)) {
		return []string{nodeOf(obj)}
	}
	return nil
}}

func (p *provisioner) nodeChanged(ctx context.Context, old, current *corev1.Node) {
	if old == nil || current == nil {
		volumes, _ := p.volumes.Objects.Lookup(ctx, volumesByNode, cmp.Or(current, old).Name) // read from memory
		for _, v := range volumes {
			p.volumes.Add(controller.KeyOf(v))
		}
	}
	for _, node := range controller.Versions(old, current) {
		for doomed := range localvolume.Removals(node) {
			p.volumes.Add(controller.Key{Name: doomed})
			p.nodes.Add(controller.KeyOf(node))
		}
	}
}

func (p *provisioner) syncClaim(ctx context.Context, c *claim) error {
	switch {
	case c.DeletionTimestamp != nil:
		return nil
	case c.Spec.VolumeName == "" && handedOver(c):
		return p.provision(ctx, c)
	case grown(c):
		return p.expand(ctx, c)
	}
	return nil
}
